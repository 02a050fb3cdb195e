// A problem's tensors in a worker's memory, laid out as the case says, and the memory checks.
#pragma once

#include "cases/case.h"
#include "judge/finding.h"
#include "tensor/digest.h"
#include "worker/padding.h"
#include "worker/worker.h"

namespace ulpgate {

// What the buffers of this problem take, in bytes.
int64_t memory_needed(const Problem& problem);

class KernelBuffers {
 public:
  // Touches no memory yet. Throws std::bad_alloc or FileSizeLimit.
  KernelBuffers(const Problem& problem, Worker& worker);

  WireProblem wire(const Options& options, int64_t scratch_limit) const;

  // Once the back end has taken the problem.
  void map_pages() const;

  // Fill these, then call place_inputs, after which they hold what the kernel will see.
  const Tensors& inputs() const { return inputs_; }
  void place_inputs(Padding padding);
  Hashes input_hashes() const;
  Padding padding() const { return padding_; }

  // Before each call: also paints the padding.
  void poison_outputs(Poison which = Poison::first);
  // After it: collects the outputs, and gives a finding for each of them and for each fault.
  std::vector<Finding> inspect() const;
  const Tensors& outputs() const { return outputs_; }

  // Whether an output holds a poison that may also be a right answer. One more call then decides.
  bool may_hold_poison() const;
  // After that call, with the second poison: what neither it nor the one with these outputs wrote.
  std::vector<Finding> find_unwritten(const Tensors& earlier_outputs) const;

 private:
  struct Placed {
    BufferSlot slot;
    Buffer buffer;
    uint64_t hash = 0;  // of an input's memory, gaps included
  };

  BitPattern input_padding(const std::string& name) const;
  BitPattern output_padding(const std::string& name) const;
  Tainted count_tainted_in(const Tensor& output) const;
  int64_t count_written_gaps(const std::string& name) const;
  std::vector<MemoryFault> inspect_output(const std::string& name) const;
  void copy_in(const std::string& input) const;

  const Problem& problem_;
  Tensors inputs_;
  Tensors outputs_;
  std::map<std::string, Placed> placed_inputs_;
  std::map<std::string, Placed> placed_outputs_;
  Padding padding_ = Padding::nans;
};

// A write beyond a buffer.
MemoryFault overrun(Side side);

}  // namespace ulpgate
