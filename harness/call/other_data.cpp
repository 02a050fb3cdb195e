#include "call/other_data.h"

#include <algorithm>

#include "ops/op.h"
#include "tensor/digest.h"

namespace ulpgate {
namespace {

// A sum or a maximum of everything ignores the order, so the largest value also becomes the
// smallest. Returns false if there are no two different values.
bool reverse_values(const Tensor& tensor) {
  return with_type(tensor.dtype(), [&]<class T>(T) {
    const std::span<T> values(tensor.data<T>(), tensor.count());
    const auto is_finite = [](T value) { return std::isfinite(static_cast<double>(value)); };
    for (size_t i = 0; i < values.size() / 2; ++i) {
      T& opposite = values[values.size() - 1 - i];
      if (is_finite(values[i]) && is_finite(opposite)) std::swap(values[i], opposite);
    }
    T* largest = nullptr;
    double low = INFINITY;
    double high = -INFINITY;
    for (T& each : values) {
      const auto value = static_cast<double>(each);
      if (value < low && is_finite(each)) low = value;
      if (value > high && is_finite(each)) std::tie(high, largest) = std::pair(value, &each);
    }
    if (low < high) *largest = static_cast<T>(low);
    return low < high;
  });
}

void halve(const Tensor& tensor) {
  for_each_block(0, tensor.count(), [&](int64_t first, int64_t count) {
    std::vector<double> values = tensor.gather(index_range(first, count));
    for (double& value : values) value /= 2;
    tensor.store(first, values);
  });
}

bool has_fractions(const Tensor& tensor) {
  for (int64_t i = 0; i < tensor.count(); ++i) {
    if (std::abs(tensor.at(i) - std::trunc(tensor.at(i))) > 0) return true;
  }
  return false;
}

// The case's fill, if this input is drawn at random from one.
std::optional<Fill> random_fill(const Instance& instance, const std::string& input) {
  if (instance.source->graph) return std::nullopt;
  const TensorSpec& spec = instance.source->inputs.at(input);
  const Fill fill = spec.fill.value_or(Fill());
  return spec.data || fill.kind == Fill::Kind::constant ? std::nullopt : std::optional(fill);
}

}  // namespace

bool make_other_data(const Instance& instance, const Problem& step, const Tensors& inputs) {
  using Kind = InputSpec::Kind;
  const Op* op = find_op(step.op);
  const auto kind_of = [&](const std::string& name) {
    return op != nullptr ? op->kind_of(name) : Kind::real;
  };
  bool changed = false;
  for (const auto& [name, input] : inputs) {
    // What a case writes out for a plugin's own op may be offsets, whose order matters.
    if (kind_of(name) != Kind::mask && (op != nullptr || random_fill(instance, name)))
      changed = reverse_values(input) || changed;
  }
  if (changed) return true;

  // Only single values and constants are left, or an own op's literals.
  const Hashes before = hashes_of(inputs);
  for (const auto& [name, input] : inputs) {
    if (kind_of(name) == Kind::mask || kind_of(name) == Kind::labels) continue;
    if (const std::optional<Fill> fill = random_fill(instance, name)) {
      fill_tensor(input, *fill, instance.seed, name + "(other)");
    } else if (op != nullptr) {
      halve(input);
    } else if (has_fractions(input)) {
      reverse_values(input);
    }
  }
  return hashes_of(inputs) != before;
}

}  // namespace ulpgate
