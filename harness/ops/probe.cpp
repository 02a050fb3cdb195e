#include "ops/probe.h"

#include "ops/op.h"
#include "problem/quantisation.h"
#include "reference/dequantise.h"
#include "tensor/fill.h"

namespace ulpgate {
namespace {

using Kind = Fill::Kind;

bool has_one_sign(const Operand& input) {
  return !info_of(input.dtype).has_sign() && input.quantisation.zero_point.empty();
}

bool is_scalar(const Problem& problem, const std::string& input) {
  return element_count(problem.shape(input)) == 1;
}

// An input's scales are 1 or 2, and one for the whole tensor is 2. They multiply every sum by
// `common`, and a typical one by `typical` more.
struct Scaling {
  explicit Scaling(const Problem& problem) {
    for (const auto& [name, input] : problem.inputs) {
      const std::string& scale = input.quantisation.scale;
      if (scale.empty()) continue;
      common *= is_scalar(problem, scale) ? 2 : 1;
      typical *= is_scalar(problem, scale) ? 1 : 1.5;
    }
  }

  double common = 1;
  double typical = 1;
};

// The rms of a sum whose factors are up to this large, without the common scaling.
double typical_sum(const Problem& problem, double factor) {
  return (factor + 1) * (2 * factor + 1) / 6 * Scaling(problem).typical *
         std::sqrt(terms_of(problem));
}

// From the middle of an output's range to its end.
double room_in(DType dtype) { return info_of(dtype).largest / (info_of(dtype).has_sign() ? 1 : 2); }

bool has_scaled_steps(const Operand& output) {
  return info_of(output.dtype).bits <= 8 && !output.quantisation.scale.empty();
}

// Typical sums stay below 256, where even bf16 holds every integer: a dropped term then shows in
// any type, and lost precision does not pass for a wrong index.
double largest_factor(const Problem& problem) {
  constexpr double most = 8;
  double bound = 256;
  for (const auto& [name, output] : problem.outputs) {
    // Under a scale of 2, they must be large enough for some to saturate.
    if (has_scaled_steps(output) && is_integer(output.dtype)) {
      double factor = 1;
      while (factor < 2 * most && typical_sum(problem, factor) < room_in(output.dtype)) ++factor;
      return factor;
    }
    // In bf16 itself nearly all must, for the projection clears only rows that are exact.
    if (info_of(output.dtype).digits <= 8) bound = std::min(bound, 96.0);
    if (output.quantisation.scale.empty())
      bound = std::min(bound, info_of(output.dtype).largest / Scaling(problem).common);
  }
  return std::clamp(
      std::floor(std::sqrt(bound / Scaling(problem).typical / std::sqrt(terms_of(problem)))), 1.0,
      most);
}

// So small that some sums in a hundred saturate, but for integers at least 2, so that some are
// ties.
double output_scale(const Problem& problem, const Operand& output) {
  if (!has_scaled_steps(output)) return 2;
  const int exponent =
      std::ilogb(2.2 * typical_sum(problem, largest_factor(problem)) / room_in(output.dtype));
  return std::ldexp(Scaling(problem).common,
                    is_integer(output.dtype) ? std::max(exponent, 1) : exponent);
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
    if (!use.of_output) return {Kind::either, is_scalar(problem, name) ? 2.0 : 1.0, 2};
    const TypeInfo& own = info_of(problem.inputs.at(name).dtype);
    const double smaller =
        std::max(output_scale(problem, use.owner), own.is_integer() ? 1 : own.smallest_normal);
    return {Kind::either, smaller, is_scalar(problem, name) ? smaller : 2 * smaller};
  }
  if (!type.is_integer()) return {Kind::constant, 0, 0};
  // Even, since kernels add it before or after they round, and near the middle of the range.
  const double middle = type.has_sign() ? 0 : std::min((type.largest + 1) / 2, 128.0);
  return {Kind::either, middle - 2, middle + 2};
}

}  // namespace

bool has_probe(const Problem& problem, const Arithmetic& arithmetic) {
  const Op* op = op_of(problem);
  // Winograd's transforms divide, so their results are inexact even on integers.
  if (op == nullptr || arithmetic.winograd_tile > 0) return false;
  const auto is_quantised = [](const auto& output) { return has_scaled_steps(output.second); };
  const bool makes_ties = op->keeps_integers && std::ranges::any_of(problem.outputs, is_quantised);
  if (!op->longest_sum && !makes_ties) return false;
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
