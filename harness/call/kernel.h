// The seam between the checks and whatever computes: a worker, or a test's own function.
#pragma once

#include <functional>

#include "judge/finding.h"
#include "problem/problem.h"
#include "tensor/digest.h"
#include "worker/protocol.h"

namespace ulpgate {

using FillInputs = std::function<void(const Tensors&)>;

// One problem on one back end. A worker has room for one at a time.
class Kernel {
 public:
  virtual ~Kernel() = default;

  // Comes first. Gives a finding only if it went wrong.
  virtual std::vector<Finding> prepare() = 0;
  // Lets `fill` change the inputs, and returns them as the kernel will see them.
  virtual const Tensors& load(const FillInputs& fill, Padding padding) = 0;
  // Of what that returned, for a kernel that knows them already.
  virtual Hashes hashes_of_loaded(const Tensors& inputs) const { return hashes_of(inputs); }
  // Gives the findings about the call itself, the memory and the floating-point state.
  virtual std::vector<Finding> call() = 0;
  // Until the next call.
  virtual const Tensors& outputs() const = 0;
  // Comes last. Gives a finding only if it went wrong.
  virtual std::vector<Finding> release() = 0;

  // What the back end has said so far.
  std::string implementation;
  Arithmetic arithmetic;
  bool nondeterministic = false;
};

struct KernelRequest {
  const Problem& problem;     // must outlive the kernel
  std::string fallback = {};  // a back end in place of the job's
  bool fresh_worker = false;  // one of its own, which has run nothing
};

// Throws WorkerLost if no worker can be started.
using OpenKernel = std::function<std::unique_ptr<Kernel>(const KernelRequest&)>;

}  // namespace ulpgate
