// Chooses an engine for a graph of cuDNN's operations, and runs it.
#pragma once

#include "cudnn/descriptor.h"

namespace ulpgate::kernels::cudnn {

// By the tensor's id.
using Addresses = std::map<int64_t, const void*>;

class Plan {
 public:
  // What to declare for an engine, or nothing if it may not be used.
  using ArithmeticOf = std::function<std::optional<std::string>(const Notes&)>;

  // Takes the heuristic's first allowed engine, or throws Unsupported.
  Plan(const std::vector<Descriptor>& operations, const ArithmeticOf& arithmetic_of,
       bool deterministic);

  const std::string& engine() const { return engine_; }
  // Reports the engine's arithmetic, and whether its bits may vary.
  void declare(const sdk::Host& host) const;

  void execute(const Call& call, const Addresses& addresses) const;

 private:
  Descriptor descriptor_{CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR};
  std::string engine_;
  std::string arithmetic_;
  bool nondeterministic_ = false;
};

}  // namespace ulpgate::kernels::cudnn
