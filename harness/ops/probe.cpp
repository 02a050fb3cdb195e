#include "ops/probe.h"

#include "ops/op.h"
#include "problem/quantisation.h"
#include "reference/dequantise.h"
#include "tensor/fill.h"

namespace ulpgate {
namespace {

using Kind = Fill::Kind;

double terms_of(const Problem& problem) {
  return static_cast<double>(find_op(problem.op)->longest_sum(problem));
}

bool has_one_sign(const Operand& input) {
  return !info_of(input.dtype).has_sign() && input.quantisation.zero_point.empty();
}

// What the inputs' scales of 1 or 2 multiply a sum by.
double typical_scaling(const Problem& problem) {
  double product = 1;
  for (const auto& [name, input] : problem.inputs)
    product *= input.quantisation.scale.empty() ? 1 : 1.5;
  return product;
}

// The largest factor. Typical sums stay below 256, where even bf16 holds every integer: a dropped
// term then shows in any type, and lost precision does not pass for a wrong index.
double largest_factor(const Problem& problem) {
  double bound = 256;
  for (const auto& [name, output] : problem.outputs) {
    // In bf16 itself nearly all must, for the projection clears only rows that are exact.
    if (info_of(output.dtype).digits <= 8) bound = std::min(bound, 96.0);
    if (output.quantisation.scale.empty()) bound = std::min(bound, info_of(output.dtype).largest);
  }
  return std::clamp(
      std::floor(std::sqrt(bound / typical_scaling(problem) / std::sqrt(terms_of(problem)))), 1.0,
      8.0);
}

// At least 2, so that odd sums are ties, and so large that few sums saturate.
double output_scale(const Problem& problem, DType dtype) {
  const TypeInfo& type = info_of(dtype);
  const double room = type.has_sign() ? type.largest : type.largest / 2;
  const double factor = largest_factor(problem);
  const double far_sum =
      4 * factor * factor * typical_scaling(problem) * std::sqrt(terms_of(problem));
  return std::ldexp(1, std::max(std::ilogb(far_sum / room), 1));
}

Fill fill_for(const Problem& problem, const std::string& name) {
  const std::vector<Parameter> uses = uses_as_parameter(problem, name);
  if (uses.empty()) {
    const double largest = largest_factor(problem);
    return has_one_sign(problem.inputs.at(name)) ? Fill{Kind::integers, 1, std::max(largest, 2.0)}
                                                 : Fill{Kind::probe, largest};
  }
  const Parameter& use = uses.front();
  const TypeInfo& type = info_of(use.owner.dtype);
  if (use.is_scale) {
    const double smaller = use.of_output ? output_scale(problem, use.owner.dtype) : 1;
    return {Kind::either, smaller, 2 * smaller};
  }
  if (!type.is_integer()) return {Kind::constant, 0, 0};
  // Even, since kernels add it before or after they round, and near the middle of the range.
  const double middle = type.has_sign() ? 0 : std::min((type.largest + 1) / 2, 128.0);
  return {Kind::either, middle - 2, middle + 2};
}

}  // namespace

bool has_probe(const Problem& problem, const Arithmetic& arithmetic) {
  const Op* op = find_op(problem.op);
  // Winograd's transforms divide, so their results are inexact even on integers.
  if (op == nullptr || !op->longest_sum || arithmetic.winograd_tile > 0) return false;
  // Terms of one sign add up, and may each be 2 * 2 times four scales of 2.
  const bool adds_up = std::ranges::any_of(
      problem.inputs, [](const auto& input) { return has_one_sign(input.second); });
  return terms_of(problem) > 0 && terms_of(problem) < (adds_up ? 0x1p18 : 0x1p24);
}

void fill_probe(const Problem& problem, const Tensors& inputs, uint64_t seed) {
  for (const auto& [name, input] : inputs) {
    const Operand& operand = problem.inputs.at(name);
    if (operand.quantisation.zero_point.empty())
      fill_tensor(input, fill_for(problem, name), seed, name);
  }
  for (const auto& [name, input] : inputs) {
    const Operand& operand = problem.inputs.at(name);
    if (operand.quantisation.zero_point.empty()) continue;
    const BlockValues zero_points(operand, inputs, operand.quantisation.zero_point, 0);
    fill_tensor(input, fill_for(problem, name), seed, name,
                [&](int64_t first, std::vector<double>& values) {
                  std::ranges::transform(values, zero_points.along(first, std::ssize(values)),
                                         values.begin(), std::plus());
                });
  }
}

}  // namespace ulpgate
