#include "judge/declarations.h"

#include "formula/formula_op.h"
#include "judge/assess.h"

namespace ulpgate {
namespace {

using Declaration = Diagnosis::Declaration;

const std::vector<Arithmetic> declarations = {{.truncating_block = 8},
                                              {.inputs = "tf32"},
                                              {.inputs = "bf16"},
                                              {.intermediates = "f32"},
                                              {.intermediates = "f16"},
                                              {.intermediates = "bf16"},
                                              {.winograd_tile = 2},
                                              {.winograd_tile = 4},
                                              {.winograd_tile = 6},
                                              {.may_round = {{dequantised_values, "f16"}}},
                                              {.may_round = {{dequantised_values, "bf16"}}}};

// Each trial costs a reference. Of a longer formula, the values nearest the output are tried.
constexpr size_t most_names_tried = 32;
constexpr size_t most_values_named = 4;
// A formula's simulation is slow, and seldom widens a budget so many times.
constexpr double hopeless_rms = 8;

// A 16-bit kernel does not round to the other 16-bit type.
bool is_plausible(const Arithmetic& arithmetic, const Context& context) {
  if (arithmetic.may_round.contains(dequantised_values) && context.converted.empty()) return false;
  const std::string type = rounding_type(arithmetic);
  const DType dtype = context.problem.dtype;
  return type.empty() || size_of(dtype) != 2 || type == name_of(dtype);
}

// Sums over some of an output's errors.
struct Residual {
  Residual(const Reference& whole, const Tensor& output) {
    const Reference some = sampled_tiles(whole, 0);
    for (int64_t tile = 0; tile < some.tile_count; ++tile) {
      some.evaluate(tile, [&](const Indices& at, const Noisy& block) {
        const std::vector<double> answers = block.values();
        const std::vector<double> actual = output.gather(at);
        for (size_t i = 0; i < at.size(); ++i) {
          const double error = answers[i] < 0 ? answers[i] - actual[i] : actual[i] - answers[i];
          squares += std::isfinite(error) ? square(error) : 0;
          outward += std::isfinite(error) ? error : 0;
        }
        count += std::ssize(at);
      });
    }
  }

  // Their mean in standard errors, if so many are independent. It is large for a wrong constant
  // or a truncation, and not for rounding to nearest.
  double bias(int64_t independent = INT64_MAX) const {
    return std::abs(outward) / std::sqrt(squares * static_cast<double>(count)) *
           std::sqrt(std::min(count, independent));
  }

  int64_t count = 0;
  double squares = 0;
  double outward = 0;  // away from zero
};

class Search {
 public:
  Search(const Context& context, const std::string& name, const Tensor& output,
         const TrialReference& reference_under)
      : context_(context), output_(output), reference_under_(reference_under) {
    if (!context.problem.formula) return;
    Words names = roundable_values(context.problem, name);
    if (names.size() > most_names_tried) names.erase(names.begin(), names.end() - most_names_tried);
    for (const std::string& value : names) {
      for (const std::string& type :
           context.model.accumulator == DType::f64 ? Words{"f32"} : Words{"f16", "bf16"}) {
        const Arithmetic rounding = {.may_round = {{value, type}}};
        if (is_plausible(rounding, context)) of_values_.push_back(rounding);
      }
    }
  }

  // Really rounds one more value at a time, for as long as that brings the reference closer.
  std::optional<Declaration> reproducing() const {
    Context closest = context_;
    Arithmetic added;
    double least = of_values_.empty() ? 0 : Residual(reference_under_(closest), output_).squares;
    while (added.may_round.size() < most_values_named) {
      const Arithmetic* next = nullptr;
      for (const Arithmetic& rounding : of_values_) {
        const double squares =
            Residual(reference_under_(assuming(closest, rounding)), output_).squares;
        if (squares >= least * 0.99) continue;
        least = squares;
        next = &rounding;
      }
      if (next == nullptr) break;
      added = loosest(added, *next);
      closest.rounded_values = assuming(closest, *next).rounded_values;
      if (passing(closest) &&
          assess(reference_under_(allowing(added)), output_, {}).verdict == Verdict::pass)
        return Declaration{added, allowing(added).model.arithmetic, true};
    }
    return std::nullopt;
  }

  std::optional<Declaration> narrowest() const {
    std::optional<Declaration> found;
    double least = INFINITY;
    for (const Arithmetic& added : candidates()) {
      const Context trial = allowing(added);
      if (!is_plausible(added, context_) || trial.model.arithmetic == context_.model.arithmetic)
        continue;
      const std::optional<Assessment> assessment = passing(trial);
      if (!assessment || assessment->allowance >= least) continue;
      // The errors must be about as large as the declaration would make them.
      if (trial.problem.formula && assessment->error.rms < 0.1 && added.truncating_block == 0)
        continue;
      least = assessment->allowance;
      found = {added, trial.model.arithmetic};
    }
    return found;
  }

 private:
  std::vector<Arithmetic> candidates() const {
    if (!context_.problem.formula) return declarations;
    const Reference reference = reference_under_(context_);
    const Residual residual(reference, output_);
    if (residual.bias(reference.independent_errors) > 2.5 && residual.bias() > 5) return {};
    std::vector<Arithmetic> all = declarations;
    // A rounded input or row statistic would have been reproduced. Other values are rounded without
    // bias.
    std::ranges::copy_if(of_values_, std::back_inserter(all), [&](const Arithmetic& rounding) {
      return residual.bias() <= 5 && !context_.problem.has(rounding.may_round.begin()->first);
    });
    return all;
  }

  static Context assuming(Context context, const Arithmetic& rounding) {
    for (const auto& [value, type] : rounding.may_round)
      context.rounded_values[value] = type_named(type);
    return context;
  }

  Context allowing(const Arithmetic& added) const {
    Context trial = context_;
    trial.model.arithmetic = loosest(context_.model.arithmetic, added);
    return trial;
  }

  std::optional<Assessment> passing(const Context& trial) const {
    const Reference reference = reference_under_(trial);
    if (trial.problem.formula) {
      Reference quick = sampled_tiles(reference, 0);
      quick.with_witness = {};
      if (!(assess(quick, output_, {}).error.rms < hopeless_rms)) return std::nullopt;
    }
    Assessment assessment = assess(reference, output_, {});
    return assessment.verdict == Verdict::pass ? std::optional(std::move(assessment))
                                               : std::nullopt;
  }

  const Context& context_;
  const Tensor& output_;
  const TrialReference& reference_under_;
  std::vector<Arithmetic> of_values_;  // each rounds one value of a formula
};

}  // namespace

std::optional<Declaration> passing_declaration(const Context& context, const std::string& name,
                                               const Tensor& output,
                                               const TrialReference& reference_under) {
  const Search search(context, name, output, reference_under);
  const std::optional<Declaration> found = search.reproducing();
  return found ? found : search.narrowest();
}

}  // namespace ulpgate
