#include "call/other_data.h"

#include <algorithm>

#include "formula/formula_op.h"
#include "problem/quantisation.h"
#include "second_inputs/second_inputs.h"
#include "tensor/codec.h"
#include "tensor/digest.h"

namespace ulpgate {
namespace {

bool is_finite(double value) { return std::abs(value) < INFINITY; }

// A mean or a maximum ignores the order, so the highest values also become the lowest. Returns
// false if there are no two different values.
bool reverse_and_mirror(const Tensor& tensor) {
  const Interval range = finite_range(tensor);
  if (range.low >= range.high) return false;
  with_codec(tensor.dtype(), [&]<class Codec>(Codec codec) {
    using T = typename Codec::Stored;
    const std::span<T> values(tensor.data<T>(), tensor.count());
    const auto mirrored = [&, low = range.low, high = range.high, top = range.at(0.75)](T each) {
      const double value = codec.read(each);
      return value >= top && is_finite(value) ? codec.write(low + (high - value)) : each;
    };
    for (size_t i = 0; i < (values.size() + 1) / 2; ++i) {
      T& opposite = values[values.size() - 1 - i];
      const bool swaps = is_finite(codec.read(values[i])) && is_finite(codec.read(opposite));
      const std::pair<T, T> pair = {mirrored(values[i]), mirrored(opposite)};
      values[i] = swaps ? pair.second : pair.first;
      opposite = swaps ? pair.first : pair.second;
    }
  });
  return true;
}

// They are not mirrored, since an ignored label may lie far from the classes.
void change_labels(const Tensor& tensor, int64_t classes) {
  std::vector<double> labels = tensor.load(0, tensor.count());
  if (!std::equal(labels.begin(), labels.end(), labels.rbegin())) {
    std::ranges::reverse(labels);
  } else if (!labels.empty()) {
    labels.front() = labels.front() == 0 && classes > 1 ? 1 : 0;
  }
  tensor.store(0, labels);
}

void halve(const Tensor& tensor) {
  for_each_block(0, tensor.count(), [&](int64_t first, int64_t count) {
    std::vector<double> values = tensor.load(first, count);
    for (double& value : values) value /= 2;
    tensor.store(first, values);
  });
}

// The case's fill, if this input is drawn at random from one.
std::optional<Fill> random_fill(const Instance& instance, const Problem& problem,
                                const std::string& input) {
  if (instance.source->graph) return std::nullopt;
  const TensorSpec& spec = instance.source->inputs.at(input);
  const Fill fill = fill_of(instance, problem, input);
  return spec.data || fill.kind == Fill::Kind::constant ? std::nullopt : std::optional(fill);
}

bool stays_in_range(const IndexInput& index, const std::optional<Fill>& fill) {
  return index.size && fill && fill->kind == Fill::Kind::integers &&
         std::max(-fill->first - 1, fill->second) < static_cast<double>(*index.size);
}

template <class Test>
Tensors those_of(Tensors inputs, Test test) {
  std::erase_if(inputs, [&](const auto& input) { return !test(input.first); });
  return inputs;
}

Fills fills_of(const Instance& instance, const Problem& step) {
  Fills fills;
  for (const auto& [name, input] : step.inputs) {
    if (!instance.source->graph && !instance.source->inputs.at(name).data)
      fills[name] = fill_of(instance, step, name);
  }
  return fills;
}

}  // namespace

bool needs_ordinary_values(const Instance& instance, const Problem& step) {
  return needs_ordinary_values(step, fills_of(instance, step));
}

OtherData make_other_data(const Instance& instance, const Problem& step, const Tensors& inputs) {
  using Kind = InputSpec::Kind;
  const Op* op = step.formula && signature_of(step) == nullptr ? op_of(step) : signature_of(step);
  const auto indices = step.formula ? index_inputs(step) : std::map<std::string, IndexInput>();
  OtherData made = OtherData::none;
  for (const auto& [name, input] : inputs) {
    const Kind kind = op != nullptr ? op->kind_of(name) : Kind::real;
    const std::optional<Fill> fill = random_fill(instance, step, name);
    // A formula's whole numbers may be offsets or masks, and other values may spoil an index.
    const bool has_structure = step.formula && kind != Kind::labels && !has_fractions(input);
    if (kind == Kind::mask || kind == Kind::lengths || (has_structure && !fill) ||
        (indices.contains(name) && !stays_in_range(indices.at(name), fill)))
      continue;
    if (op != nullptr && kind != Kind::labels && !has_structure && reverse_and_mirror(input)) {
      made = OtherData::valid;
      continue;
    }
    const uint64_t before = hash(input.bytes());
    if (kind == Kind::labels) {
      change_labels(input, step.shape("x")[1]);
    } else if (fill) {
      fill_tensor(input, *fill, instance.seed, name + "(other)");
    } else if ((op != nullptr && uses_as_parameter(step, name).empty()) || has_fractions(input)) {
      // Halving keeps an order, a sign and a definite matrix. Whole numbers may be offsets or zero
      // points.
      halve(input);
    }
    if (hash(input.bytes()) != before)
      made = std::max(made, op != nullptr || fill ? OtherData::valid : OtherData::perhaps_invalid);
  }
  return made;
}

OtherData make_second_input(SecondInput which, const Instance& instance, const Problem& step,
                            const Arithmetic& arithmetic, const Tensors& inputs) {
  if (which == SecondInput::mirrored) return make_other_data(instance, step, inputs);
  // First, since the operands are written for the new labels and scales.
  make_other_data(instance, step,
                  those_of(inputs, [&](auto& name) { return !is_operand(step, name); }));
  const InputWriter writer(step, inputs, arithmetic, fills_of(instance, step), instance.seed);
  if (!write_second_input(which, writer)) return OtherData::none;
  make_other_data(instance, step, those_of(inputs, [&](auto& name) {
                    return is_operand(step, name) && !writer.may_write(name);
                  }));
  return OtherData::valid;
}

}  // namespace ulpgate
