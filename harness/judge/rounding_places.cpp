#include "judge/rounding_places.h"

#include <algorithm>

#include "formula/guesses.h"
#include "ops/context.h"

namespace ulpgate {

Words roundable(const Trials& trials) {
  const Problem& problem = trials.context().problem;
  Words names =
      problem.formula ? roundable_values(problem, trials.name()) : op_of(problem)->inner_results;
  // Each trial costs a reference. Of a longer formula, the values nearest the output are tried.
  constexpr size_t most_names_tried = 32;
  // That would be a rounded output.
  std::erase(names, trials.name());
  if (names.size() > most_names_tried) names.erase(names.begin(), names.end() - most_names_tried);
  return names;
}

Words around_products(const Trials& trials) {
  const Problem& problem = trials.context().problem;
  if (problem.formula) return factor_values(problem, trials.name());
  const Op& op = *op_of(problem);
  return op.longest_sum || op.multiplies_matrices ? op.inner_results : Words();
}

Arithmetic rounding_of(const std::string& value, const std::string& type) {
  return value.empty() ? Arithmetic{.intermediates = type}
                       : Arithmetic{.may_round = {{value, type}}};
}

std::optional<Context> Narrowing::applied_to(Context context) const {
  const FloatFormat format = narrow_format(type);
  bool changed = false;
  for (const std::string& name : inputs) {
    Tensor& input = context.inputs.at(name);
    const bool is_f64 = input.dtype() == DType::f64;
    const auto narrow = [format, is_f64, share = cuts ? 1 - 0x1p-20 : 0](int64_t,
                                                                         std::span<double> values) {
      for_each_index(values.size(), [=](size_t i) {
        const double shift =
            std::copysign(half_gap(values[i], values[i], format), values[i]) * share;
        const double rounded = round_to_digits(values[i] - (share > 0 ? shift : 0), format.digits,
                                               format.smallest_normal);
        values[i] = is_f64 ? rounded : static_cast<float>(rounded);
      });
    };
    const Tensor given =
        std::exchange(input, input.mapped(is_f64 ? DType::f64 : DType::f32, narrow));
    for (int64_t first = 0; first < input.count() && !changed; first += block_elements) {
      const int64_t count = std::min(block_elements, input.count() - first);
      changed = !std::ranges::equal(given.load(first, count), input.load(first, count),
                                    [](double a, double b) { return a == b || std::isnan(b); });
    }
  }
  return changed ? std::optional(std::move(context)) : std::nullopt;
}

std::vector<Narrowing> narrowings(const Trials& trials) {
  const Problem& problem = trials.context().problem;
  const Op& op = *op_of(problem);
  const Words all = names_in(real_inputs(problem));
  Words factors;
  Words quantised;
  for (const auto& [name, input] : problem.inputs) {
    if (input.is_quantised()) quantised.push_back(name);
  }
  for (const std::string& name : all) {
    const auto spec = std::ranges::find(op.inputs, name, &InputSpec::name);
    if (spec != op.inputs.end() && !spec->optional) factors.push_back(name);
  }
  std::vector<Narrowing> ways;
  for (const std::string type : {"f16", "bf16"}) {
    if (!quantised.empty())
      ways.push_back({quantised, type, rounding_of(dequantised_values, type)});
  }
  std::vector<Words> sets = {all};
  if (factors != all && !factors.empty()) sets.insert(sets.begin(), factors);
  for (const Words& inputs : sets) {
    ways.push_back({inputs, "bf16", {.inputs = "bf16"}});
    if (suits_tensor_cores(trials)) {
      ways.push_back({inputs, "tf32", {.inputs = "tf32"}});
      // Of the units that cut TF32, this one loses the most besides.
      ways.push_back({inputs, "tf32", {.tensor_cores = {"a100"}}, true});
    } else {
      ways.push_back({inputs, "f16", {}});
    }
  }
  return ways;
}

}  // namespace ulpgate
