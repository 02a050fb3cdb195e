#include "worker/kernel_buffers.h"

#include <fmt/format.h>
#include <ulpgate/plugin.h>

#include <algorithm>
#include <atomic>

#include "support/loops.h"
#include "support/parallel.h"
#include "tensor/digest.h"

namespace ulpgate {
namespace {

int64_t storage_bytes(const Operand& operand) {
  return storage_span(operand.shape, operand.layout()) * size_of(operand.dtype);
}

bool is_overwritten(const Problem& problem, const std::string& input) {
  return std::ranges::any_of(problem.outputs,
                             [&](auto& output) { return output.second.alias == input; });
}

// The harness works on the shared memory itself where it can, and otherwise on a dense copy.
bool needs_copy(const Operand& operand, bool overwritten) {
  return overwritten || !is_dense(operand.shape, operand.layout());
}

Tensor tensor_for(const Operand& operand, bool overwritten, const Buffer& buffer) {
  return needs_copy(operand, overwritten)
             ? Tensor(operand.dtype, operand.shape)
             : Tensor(operand.dtype, operand.shape, buffer.data.data());
}

// The first touch of a page is the costly one, so large buffers are shared among the cores.
void in_pieces(Bytes bytes, const std::function<void(Bytes)>& visit) {
  constexpr int64_t piece = 4 << 20;
  parallel_for(divide_up(std::ssize(bytes), piece), [&](int64_t i) {
    visit(bytes.subspan(i * piece, std::min(piece, std::ssize(bytes) - i * piece)));
  });
}

int64_t count_poisoned(Bytes bytes, int64_t element_size) {
  std::atomic<int64_t> total = 0;
  in_pieces(bytes, [&](Bytes piece) {
    const auto count = [&]<class Bits>(Bits) {
      return count_where(piece.size() / sizeof(Bits),
                         [values = reinterpret_cast<const Bits*>(piece.data())](size_t i) {
                           return values[i] == static_cast<Bits>(poison_word * 0x0001000100010001);
                         });
    };
    total += element_size == 8   ? count(uint64_t{})
             : element_size == 4 ? count(uint32_t{})
                                 : count(uint16_t{});
  });
  return total;
}

WireTensor wire_tensor(const std::string& name, const Operand& operand, const BufferSlot& slot) {
  const DLDataTypeCode code = operand.dtype == DType::i32    ? kDLInt
                              : operand.dtype == DType::bf16 ? kDLBfloat
                                                             : kDLFloat;
  return {
      name,
      static_cast<uint8_t>(code),
      static_cast<uint8_t>(8 * size_of(operand.dtype)),
      operand.shape,
      operand.layout(),
      (operand.strides ? 0 : ULPGATE_ANY_LAYOUT) | (operand.alias.empty() ? 0 : ULPGATE_IN_PLACE),
      operand.alias,
      slot};
}

std::vector<WireAttribute> wire_attributes(const Attributes& attributes) {
  std::vector<WireAttribute> list;
  for (const auto& [name, attribute] : attributes) {
    WireAttribute& wire = list.emplace_back(WireAttribute{name});
    std::visit(
        [&]<class Value>(const Value& value) {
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
  int64_t bytes = 0;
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
  // Inputs end at their guard pages, to catch reads. A device's memory has none.
  const bool on_device = worker.handshake().fact("memory") == "device";
  int64_t number = 0;
  const auto place = [&](const Operand& operand, bool written) {
    const BufferSlot slot = worker.memory().reserve(number++, storage_bytes(operand),
                                                    written || on_device ? canary_bytes : 0);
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
  worker.memory().trim_from(number);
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

void KernelBuffers::copy_in(const std::string& input) const {
  const Bytes storage = placed_inputs_.at(input).buffer.data;
  poison(storage);
  scatter(inputs_.at(input), problem_.inputs.at(input).layout(), storage.data());
}

void KernelBuffers::place_inputs() {
  for (auto& [name, placed] : placed_inputs_) {
    const Operand& input = problem_.inputs.at(name);
    if (needs_copy(input, false)) copy_in(name);
    if (may_overlap(input.shape, input.layout())) {
      gather(placed.buffer.data.data(), input.layout(), inputs_.at(name));
    }
    placed.hash = hash(placed.buffer.data);
  }
}

void KernelBuffers::poison_outputs() const {
  for (const auto& [name, placed] : placed_inputs_) placed.buffer.poison_canaries();
  for (const auto& [name, output] : problem_.outputs) {
    if (output.alias.empty()) {
      in_pieces(placed_outputs_.at(name).buffer.whole(), poison);
    } else {
      copy_in(output.alias);
    }
  }
}

void KernelBuffers::inspect_output(const std::string& name, Words& faults) const {
  const Operand& operand = problem_.outputs.at(name);
  const Buffer& buffer = placed_outputs_.at(name).buffer;
  const Tensor& tensor = outputs_.at(name);
  const int64_t size = size_of(operand.dtype);
  const bool copied = needs_copy(operand, false);
  if (copied) gather(buffer.data.data(), operand.layout(), tensor);
  const int64_t unwritten = count_poisoned(tensor.bytes(), size);
  if (unwritten > 0) {
    faults.push_back(fmt::format(
        "{} of {} of {} still {} the poison: never written, or computed from unwritten memory",
        with_commas(unwritten), counted(tensor.count(), "value"), name,
        unwritten == 1 ? "holds" : "hold"));
  }
  const int64_t gaps = std::ssize(buffer.data) / size - tensor.count();
  const int64_t written_gaps =
      gaps == 0 ? 0 : gaps - (count_poisoned(buffer.data, size) - unwritten);
  if (written_gaps > 0) {
    faults.push_back(fmt::format("wrote {} into the gaps between the strides of {}",
                                 counted(written_gaps, "value"), name));
  }
  faults.push_back(buffer.damage(name));
}

MemoryReport KernelBuffers::inspect() const {
  MemoryReport report;
  for (const auto& [name, output] : outputs_) inspect_output(name, report.faults);
  for (const auto& [name, placed] : placed_inputs_) {
    if (is_overwritten(problem_, name)) continue;
    if (hash(placed.buffer.data) != placed.hash) {
      report.faults.push_back("the input " + name + " was overwritten");
      report.inputs_intact = false;
    }
    report.faults.push_back(placed.buffer.damage(name));
  }
  std::erase(report.faults, "");
  return report;
}

}  // namespace ulpgate
