#include "second_inputs/input_writer.h"

#include <algorithm>

#include "ops/context.h"
#include "ops/op.h"
#include "problem/quantisation.h"
#include "reference/dequantise.h"

namespace ulpgate {
namespace {

// Every plain type holds it.
constexpr double largest_free_value = 0x1p14;

// As a logarithm has. The case's fills may then have been chosen for it.
bool epilogue_has_a_domain(const Problem& problem) {
  return std::ranges::any_of(problem.epilogue, [](const Step& step) {
    return find_op(step.op)->inputs.front().kind == InputSpec::Kind::positive;
  });
}

bool is_plain_operand(const Problem& problem, const std::string& name) {
  const Operand& operand = problem.inputs.at(name);
  return is_plain_float(operand.dtype) && !operand.is_quantised() &&
         !epilogue_has_a_domain(problem);
}

// A NaN, as a scale of zero gives, becomes the low end.
double clamped(double value, Interval range) {
  return value > range.low ? (value > range.high ? range.high : value) : range.low;
}

}  // namespace

Interval finite_range(const Tensor& tensor) {
  Interval range = {INFINITY, -INFINITY};
  for_each_block(0, tensor.count(), [&](int64_t first, int64_t count) {
    const std::vector<double> values = tensor.load(first, count);
    const auto is_beyond = [=, at = values.data()](size_t i) {
      return at[i] < range.low || at[i] > range.high;
    };
    if (count_where(count, is_beyond) == 0) return;
    for (const double value : values) {
      if (finite(value)) range = {std::min(range.low, value), std::max(range.high, value)};
    }
  });
  return range;
}

bool has_fractions(const Tensor& tensor) {
  for (int64_t i = 0; i < tensor.count(); ++i) {
    if (std::abs(tensor.at(i) - std::trunc(tensor.at(i))) > 0) return true;
  }
  return false;
}

bool is_operand(const Problem& problem, const std::string& name) {
  using Kind = InputSpec::Kind;
  return problem.has(name) && uses_as_parameter(problem, name).empty() &&
         std::ranges::any_of(op_of(problem)->inputs, [&](const InputSpec& input) {
           return input.name == name && (input.kind == Kind::real || input.kind == Kind::positive);
         });
}

bool is_free(const Problem& problem, const std::string& name, const Fill& fill) {
  using Kind = Fill::Kind;
  return is_plain_operand(problem, name) &&
         (fill.kind == Kind::normal || fill.kind == Kind::lognormal || fill.kind == Kind::special ||
          fill.kind == Kind::constant);
}

InputWriter::InputWriter(const Problem& problem, const Tensors& inputs,
                         const Arithmetic& arithmetic, const Fills& fills, uint64_t seed)
    : context_(context_for(problem, inputs, arithmetic)), inputs_(inputs), seed_(seed) {
  for (const auto& [name, input] : inputs) {
    if (!is_operand(problem, name) || input.count() == 0) continue;
    const Limits limits = limits_of(name, fills.contains(name) ? &fills.at(name) : nullptr);
    if (limits.range.low < limits.range.high && limits.stored.low < limits.stored.high)
      limits_.emplace(name, limits);
  }
}

InputWriter::Limits InputWriter::limits_of(const std::string& name, const Fill* fill) const {
  const Operand& operand = problem().inputs.at(name);
  const TypeInfo& type = info_of(operand.dtype);
  const bool of_integers = fill != nullptr && fill->kind == Fill::Kind::integers;
  // A given variance has no domain but its sign, however its case bounds it.
  const bool is_variance = name == "variance" && !of_integers && is_plain_operand(problem(), name);
  if (is_variance || (fill != nullptr && is_free(problem(), name, *fill))) {
    const bool positive = op_of(problem())->kind_of(name) == InputSpec::Kind::positive ||
                          (fill != nullptr && fill->kind == Fill::Kind::lognormal);
    const Interval free = {positive ? type.smallest_normal : -largest_free_value,
                           largest_free_value};
    return {.range = free, .stored = free, .finest = type.smallest_normal, .free = true};
  }
  const bool whole =
      type.is_integer() || of_integers || (fill == nullptr && !has_fractions(inputs_.at(name)));
  const double finest = whole ? 1 : type.smallest_normal;
  const Interval stored = finite_range(inputs_.at(name));
  if (!operand.is_quantised()) return {stored, stored, finest, whole};
  const Interval range = finite_range(context_.inputs.at(name));
  return {range, stored, finest * range.reach() / stored.reach(), whole};
}

bool InputWriter::holds(const std::string& name, Interval wanted) const {
  return may_write(name) && range(name).low <= wanted.low && wanted.high <= range(name).high;
}

Interval InputWriter::fit(const std::string& name, Interval wanted) const {
  const Interval room = range(name);
  const double shift = std::max(room.low - wanted.low, std::min(room.high - wanted.high, 0.0));
  const Interval moved = {clamped(wanted.low + shift, room), clamped(wanted.high + shift, room)};
  // Far from zero, so narrow an interval is a single value.
  const DType dtype = context_.inputs.at(name).dtype();
  return round_to(dtype, moved.low) < round_to(dtype, moved.high) ? moved : room;
}

void InputWriter::write_blocks(const std::string& name, const AdjustBlock& adjust) const {
  const Operand& operand = problem().inputs.at(name);
  const Limits& limits = limits_.at(name);
  const BlockValues scales(operand, context_.inputs, operand.quantisation.scale, 1);
  const BlockValues zero_points(operand, context_.inputs, operand.quantisation.zero_point, 0);
  const bool has_infinity = info_of(operand.dtype).has_infinity();
  const auto to_stored = [&](int64_t first, std::vector<double>& values) {
    adjust(first, values);
    if (!operand.is_quantised() && !limits.whole && has_infinity) {
      // Adding zero turns -0 into 0, as it does below.
      return for_each_index(values.size(), [at = values.data(), range = limits.stored](size_t i) {
        at[i] = at[i] == -INFINITY ? at[i] : clamped(at[i] + 0, range);
      });
    }
    const std::vector<double> scale = scales.along(first, std::ssize(values));
    const std::vector<double> zero_point = zero_points.along(first, std::ssize(values));
    for (int64_t i = 0; i < std::ssize(values); ++i) {
      const double stored = clamped(values[i] / scale[i] + zero_point[i], limits.stored);
      if (values[i] != -INFINITY || !has_infinity)
        values[i] = limits.whole ? std::round(stored) : stored;
    }
  };
  fill_tensor(inputs_.at(name), {Fill::Kind::uniform, 0, 1}, seed_, name + "(second)", to_stored);
}

void InputWriter::draw(const std::string& name, Interval interval) const {
  write(name, [interval](int64_t, double share) { return interval.at(share); });
}

void InputWriter::draw_ordinary(const Words& names) const {
  for (const std::string& name : names) {
    if (may_write(name)) draw(name, fit(name, {-2, 2}));
  }
}

void InputWriter::draw_free_inputs() const {
  for (const auto& [name, limits] : limits_) {
    if (limits.free) draw_ordinary({name});
  }
}

}  // namespace ulpgate
