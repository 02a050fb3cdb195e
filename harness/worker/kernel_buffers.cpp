#include "worker/kernel_buffers.h"

#include <ulpgate/plugin.h>

#include <algorithm>

#include "ops/context.h"
#include "ops/op.h"
#include "tensor/codec.h"
#include "tensor/digest.h"

namespace ulpgate {
namespace {

int64_t storage_bytes(const Operand& operand) {
  return divide_up(storage_span(operand.shape, operand.layout()) * info_of(operand.dtype).bits, 8);
}

bool is_packed(const Operand& operand) { return info_of(operand.dtype).bits < 8; }

// ONNX has zeros in the half of a last byte that is left over. A kernel may write that half too.
void clear_spare_half(const Operand& operand, Bytes storage) {
  if (is_packed(operand) && storage_span(operand.shape, operand.layout()) % 2 != 0)
    storage.back() &= std::byte{0x0f};
}

bool poison_may_be_right(const Operand& output) {
  return !is_plain_float(output.dtype) && output.alias.empty();
}

bool is_overwritten(const Problem& problem, const std::string& input) {
  return std::ranges::any_of(problem.outputs,
                             [&](auto& output) { return output.second.alias == input; });
}

// The harness works on the shared memory itself where it can, and otherwise on a dense copy.
bool needs_copy(const Operand& operand, bool overwritten) {
  return overwritten || is_packed(operand) || !is_dense(operand.shape, operand.layout());
}

Tensor tensor_for(const Operand& operand, bool overwritten, const Buffer& buffer) {
  return needs_copy(operand, overwritten)
             ? Tensor(operand.dtype, operand.shape)
             : Tensor(operand.dtype, operand.shape, buffer.data.data());
}

WireTensor wire_tensor(const std::string& name, const Operand& operand, const BufferSlot& slot) {
  return {
      name,
      info_of(operand.dtype).code,
      static_cast<uint8_t>(info_of(operand.dtype).bits),
      operand.shape,
      operand.layout(),
      (operand.strides ? 0 : ULPGATE_ANY_LAYOUT) | (operand.alias.empty() ? 0 : ULPGATE_IN_PLACE),
      operand.alias,
      slot,
      operand.quantisation.scale,
      operand.quantisation.zero_point,
      operand.quantisation.block};
}

std::vector<WireAttribute> wire_attributes(const Attributes& attributes) {
  std::vector<WireAttribute> list;
  for (const auto& [name, attribute] : attributes) {
    WireAttribute& wire = list.emplace_back(WireAttribute{name});
    std::visit(
        [&]<class Value>(const Value& value) {
          wire.is_list = !std::is_scalar_v<Value> && !std::is_same_v<Value, std::string>;
          if constexpr (std::is_same_v<Value, std::string>) {
            wire.is_text = true;
            wire.text = value;
          } else if constexpr (std::is_same_v<Value, double> ||
                               std::is_same_v<Value, std::vector<double>>) {
            wire.reals = {value};
          } else {
            wire.integers = {value};
            wire.reals.assign(wire.integers.begin(), wire.integers.end());
          }
        },
        attribute);
  }
  return list;
}

}  // namespace

int64_t memory_needed(const Problem& problem) {
  int64_t bytes = op_of(problem) != nullptr ? judging_bytes(problem) : 0;
  const auto add = [&](const Operand& operand, bool overwritten) {
    if (operand.alias.empty()) bytes += storage_bytes(operand);
    if (needs_copy(operand, overwritten))
      bytes += element_count(operand.shape) * size_of(operand.dtype);
  };
  for (const auto& [name, input] : problem.inputs) add(input, is_overwritten(problem, name));
  for (const auto& [name, output] : problem.outputs) add(output, false);
  return bytes;
}

KernelBuffers::KernelBuffers(const Problem& problem, Worker& worker) : problem_(problem) {
  // Inputs end at their guard pages where they can, to catch reads.
  const bool guarded = worker.can_guard_inputs();
  int64_t number = 0;
  const auto place = [&](const Operand& operand, bool written) {
    const BufferSlot slot = worker.memory().reserve(number++, storage_bytes(operand),
                                                    written || !guarded ? canary_bytes : 0);
    return Placed{slot, worker.memory().buffer(slot)};
  };
  for (const auto& [name, input] : problem.inputs) {
    const bool overwritten = is_overwritten(problem, name);
    placed_inputs_[name] = place(input, overwritten);
    inputs_.emplace(name, tensor_for(input, overwritten, placed_inputs_[name].buffer));
  }
  for (const auto& [name, output] : problem.outputs) {
    placed_outputs_[name] =
        output.alias.empty() ? place(output, true) : placed_inputs_.at(output.alias);
    outputs_.emplace(name, tensor_for(output, false, placed_outputs_[name].buffer));
  }
  worker.memory().fit_to(number);
}

WireProblem KernelBuffers::wire(const Options& options, int64_t scratch_limit) const {
  WireProblem wire;
  wire.op = problem_.op;
  for (const auto& [name, input] : problem_.inputs) {
    wire.inputs.push_back(wire_tensor(name, input, placed_inputs_.at(name).slot));
  }
  for (const auto& [name, output] : problem_.outputs) {
    wire.outputs.push_back(wire_tensor(name, output, placed_outputs_.at(name).slot));
  }
  wire.attributes = wire_attributes(problem_.attributes);
  for (const Step& step : problem_.epilogue) {
    wire.epilogue.push_back({step.op, wire_attributes(step.attributes), step.input});
  }
  wire.options = wire_attributes({options.begin(), options.end()});
  wire.scratch_limit = scratch_limit;
  return wire;
}

void KernelBuffers::map_pages() const {
  for (const auto* tensors : {&placed_inputs_, &placed_outputs_}) {
    for (const auto& [name, placed] : *tensors) placed.buffer.map_pages();
  }
}

BitPattern KernelBuffers::input_padding(const std::string& name) const {
  return tensor_padding(problem_.inputs.at(name).dtype, placed_inputs_.at(name).slot.number,
                        is_overwritten(problem_, name), padding_);
}

BitPattern KernelBuffers::output_padding(const std::string& name) const {
  const Operand& output = problem_.outputs.at(name);
  if (!output.alias.empty()) return input_padding(output.alias);
  return tensor_padding(output.dtype, placed_outputs_.at(name).slot.number, true, padding_);
}

void KernelBuffers::copy_in(const std::string& input) const {
  const Bytes storage = placed_inputs_.at(input).buffer.data;
  paint(storage, input_padding(input));
  scatter(inputs_.at(input), problem_.inputs.at(input).layout(), storage.data());
  clear_spare_half(problem_.inputs.at(input), storage);
}

void KernelBuffers::place_inputs(Padding padding) {
  padding_ = padding;
  for (auto& [name, placed] : placed_inputs_) {
    const Operand& input = problem_.inputs.at(name);
    if (needs_copy(input, false)) copy_in(name);
    if (may_overlap(input.shape, input.layout())) {
      gather(placed.buffer.data.data(), input.layout(), inputs_.at(name));
    }
    placed.hash = hash(placed.buffer.data);
  }
}

Hashes KernelBuffers::input_hashes() const {
  Hashes hashes;
  for (const auto& [name, input] : inputs_) {
    const Placed& placed = placed_inputs_.at(name);
    const bool is_shared = input.bytes().data() == placed.buffer.data.data();
    hashes[name] = is_shared ? placed.hash : hash(input.bytes());
  }
  return hashes;
}

void KernelBuffers::poison_outputs(Poison which) {
  for (const auto& [name, placed] : placed_inputs_)
    placed.buffer.paint_canaries(input_padding(name));
  for (const auto& [name, output] : problem_.outputs) {
    if (!output.alias.empty()) {
      copy_in(output.alias);
      continue;
    }
    const Buffer& buffer = placed_outputs_.at(name).buffer;
    buffer.paint_canaries(output_padding(name));
    paint_large(outputs_.at(name).bytes(), poison_for(output.dtype, which));
    if (!needs_copy(output, false)) continue;
    paint_large(buffer.data, output_padding(name));
    scatter(outputs_.at(name), output.layout(), buffer.data.data());
  }
}

// A 16-bit type has so few NaNs that a user's file may hold one of ours. The budget then decides.
Tainted KernelBuffers::count_tainted_in(const Tensor& output) const {
  Tainted tainted = count_tainted(output.bytes(), output.dtype());
  for (const auto& [name, input] :
       tainted.by_poison + tainted.by_padding > 0 ? inputs_ : Tensors()) {
    const Tainted given = count_tainted(input.bytes(), input.dtype());
    if (given.by_poison > 0) tainted.by_poison = 0;
    if (given.by_padding > 0) tainted.by_padding = 0;
  }
  return tainted;
}

int64_t KernelBuffers::count_written_gaps(const std::string& name) const {
  const Operand& operand = problem_.outputs.at(name);
  const Bytes storage = placed_outputs_.at(name).buffer.data;
  const Tensor& tensor = outputs_.at(name);
  const BitPattern padding = output_padding(name);
  const int64_t span = storage_span(operand.shape, operand.layout());
  if (span <= tensor.count()) return 0;
  if (!is_packed(operand)) {
    return span - tensor.count() - count_equal(storage, operand.dtype, padding) +
           count_equal(tensor.bytes(), operand.dtype, padding);
  }
  std::vector<std::byte> untouched(storage.size(), static_cast<std::byte>(padding));
  scatter(tensor, operand.layout(), untouched.data());
  const TypeInfo& type = info_of(operand.dtype);
  int64_t written = 0;
  for (int64_t i = 0; i < span; ++i)
    written += sdk::load_bits(type, storage.data(), i) != sdk::load_bits(type, untouched.data(), i)
                   ? 1
                   : 0;
  return written;
}

bool KernelBuffers::may_hold_poison() const {
  return std::ranges::any_of(outputs_, [&](const auto& output) {
    const DType dtype = output.second.dtype();
    return poison_may_be_right(problem_.outputs.at(output.first)) &&
           count_equal(output.second.bytes(), dtype, poison_for(dtype, Poison::first)) > 0;
  });
}

std::vector<Finding> KernelBuffers::find_unwritten(const Tensors& earlier_outputs) const {
  std::vector<Finding> findings;
  for (const auto& [name, output] : outputs_) {
    if (!poison_may_be_right(problem_.outputs.at(name))) continue;
    const Tensor& now = output;
    const Tensor& before = earlier_outputs.at(name);
    const int64_t unwritten = with_bits(now.dtype(), [&]<class Bits>(Bits) {
      const auto first = static_cast<Bits>(poison_for(now.dtype(), Poison::first));
      const auto second = static_cast<Bits>(poison_for(now.dtype(), Poison::second));
      return count_where(now.count(), [&](size_t i) {
        return before.data<Bits>()[i] == first && now.data<Bits>()[i] == second;
      });
    });
    if (unwritten > 0)
      findings.push_back({Check::memory, Verdict::fail, name,
                          MemoryFault{MemoryFault::Kind::unwritten, unwritten, now.count()}});
  }
  return findings;
}

std::vector<MemoryFault> KernelBuffers::inspect_output(const std::string& name) const {
  using Kind = MemoryFault::Kind;
  const Operand& operand = problem_.outputs.at(name);
  const Buffer& buffer = placed_outputs_.at(name).buffer;
  const Tensor& tensor = outputs_.at(name);
  const BitPattern padding = output_padding(name);
  if (needs_copy(operand, false)) gather(buffer.data.data(), operand.layout(), tensor);
  std::vector<MemoryFault> faults;
  const auto add = [&](Kind kind, int64_t values) {
    if (values > 0) faults.push_back({kind, values, tensor.count()});
  };
  const Tainted tainted = count_tainted_in(tensor);
  add(Kind::unwritten, tainted.by_poison);
  add(Kind::read_padding, tainted.by_padding);
  add(Kind::wrote_gaps, count_written_gaps(name));
  if (const auto side = buffer.damage(padding)) faults.push_back(overrun(*side));
  return faults;
}

std::vector<Finding> KernelBuffers::inspect() const {
  std::vector<Finding> findings;
  const auto add = [&](const std::string& name, const MemoryFault& fault) {
    findings.push_back({Check::memory, Verdict::fail, name, fault});
  };
  for (const auto& [name, output] : outputs_) {
    const std::vector<MemoryFault> faults = inspect_output(name);
    for (const MemoryFault& fault : faults) add(name, fault);
    if (faults.empty()) findings.push_back({Check::memory, Verdict::pass, name});
  }
  for (const auto& [name, placed] : placed_inputs_) {
    if (is_overwritten(problem_, name)) continue;
    if (hash(placed.buffer.data) != placed.hash) add(name, {MemoryFault::Kind::overwritten_input});
    if (const auto side = placed.buffer.damage(input_padding(name))) add(name, overrun(*side));
  }
  return findings;
}

MemoryFault overrun(Side side) {
  return {side == Side::after ? MemoryFault::Kind::past_the_end
                              : MemoryFault::Kind::before_the_start};
}

}  // namespace ulpgate
