#include "judge/judge.h"

#include <algorithm>

#include "judge/advice.h"
#include "judge/diagnosis.h"
#include "judge/misreadings.h"
#include "judge/other_forms.h"
#include "judge/which_gpu.h"
#include "noise/tensor_cores.h"
#include "ops/context.h"
#include "ops/op.h"
#include "support/loops.h"
#include "tensor/codec.h"

namespace ulpgate {
namespace {

constexpr double largest_unsampled_flop = 1e11;
constexpr double flop_of_a_sample = 2e10;
constexpr double small_flop = 1e8;
constexpr double share_of_a_quantised_probe = 1.0 / 8;
constexpr int64_t small_count = 1'000'000;

using References = std::map<std::string, Reference>;

template <class Outputs>
References references_for(const Context& context, const Outputs& outputs) {
  References references;
  for (const auto& output : outputs)
    references[output.first] = reference_for(context, output.first);
  return references;
}

double flop_of(const References& references) {
  double flop = 0;
  for (const auto& [name, reference] : references) flop += reference.flop;
  return flop;
}

// The part of one output's reference that is judged, in a problem of so many flop.
Reference part_of(const Reference& whole, const Tensor& output, double flop, Sampling sampling) {
  if (sampling == Sampling::if_large && flop > largest_unsampled_flop && whole.sample)
    return whole.sample(flop_of_a_sample / flop);
  const double excess =
      std::max(flop / small_flop, static_cast<double>(output.count()) / small_count);
  return sampling == Sampling::unless_small && excess > 1 ? sampled_tiles(whole, 1 / excess)
                                                          : whole;
}

int64_t count_zeros(const Tensor& tensor) {
  return with_codec(tensor.dtype(), [&]<class Codec>(Codec codec) {
    return count_where(tensor.count(), [codec, values = tensor.data<typename Codec::Stored>()](
                                           size_t i) { return codec.read(values[i]) == 0; });
  });
}

// ONNX holds real attributes in f32, which an f64 kernel's results show. Nothing if all fit.
std::optional<Problem> with_f32_attributes(const Context& context) {
  if (context.model.accumulator != DType::f64 || context.problem.formula) return std::nullopt;
  Problem problem = context.problem;
  const auto narrow = [](Attributes& attributes) {
    for (auto& attribute : attributes) {
      if (auto* real = std::get_if<double>(&attribute.second)) *real = round_to(DType::f32, *real);
    }
  };
  narrow(problem.attributes);
  for (Step& step : problem.epilogue) narrow(step.attributes);
  return canonical_key(problem) == canonical_key(context.problem) ? std::nullopt
                                                                  : std::optional(problem);
}

// The relative error that leaves half the digits of the narrowest type that the case has chosen.
double half_the_digits(const Context& context, const TensorCores& units, DType output) {
  const Arithmetic& declared = context.model.arithmetic;
  int digits = info_of(output).digits;
  if (is_plain_float(context.problem.dtype))
    digits = std::min(digits, info_of(context.problem.dtype).digits);
  Words types = {declared.inputs, declared.intermediates, name_of(accumulator_of(context.problem))};
  if (units.takes_tf32()) types.emplace_back("tf32");
  // A product of fp8 has its digits.
  if (units.has_short_accumulator()) types.emplace_back("bf16");
  for (const auto& value : declared.may_round) types.push_back(value.second);
  for (const std::string& type : types) {
    if (!type.empty()) digits = std::min(digits, narrow_format(type).digits);
  }
  return std::exp2(-digits / 2.0);
}

// A short accumulator loses a share of a long sum, which a pass would hide.
void weigh_stalling(Assessment& assessment) {
  constexpr double drift_of_a_stall = 0.25;
  assessment.admitted = std::max(assessment.admitted, assessment.drift);
  if (assessment.verdict == Verdict::fail || assessment.tolerance.kind != Tolerance::Kind::budget)
    return;
  assessment.may_stall = assessment.drift >= drift_of_a_stall;
  if (assessment.may_stall) assessment.verdict = Verdict::inconclusive;
}

Assessment assess_output(const Context& context, const std::string& name,
                         const Reference& reference, const Tensor& output,
                         const Tolerance& tolerance, const TrialReference& judged) {
  Assessment assessment = assess(reference, output, tolerance);
  if (const auto as_in_onnx =
          assessment.verdict == Verdict::fail ? with_f32_attributes(context) : std::nullopt) {
    Assessment other = assess(judged(with_problem(context, *as_in_onnx), name), output, tolerance);
    if (other.verdict != Verdict::fail) assessment = std::move(other);
  }
  const TensorCores units(with_narrowest_products(context));
  if (units.has_short_accumulator()) weigh_stalling(assessment);
  if (tolerance != Tolerance() ||
      assessment.admitted < half_the_digits(context, units, output.dtype()))
    assessment.admitted = 0;
  return assessment;
}

}  // namespace

void judge(const Context& context, const Tensors& outputs, const Tolerance& tolerance,
           const JudgeOptions& options, const FindingSink& found) {
  const References references = references_for(context, outputs);
  const double flop = flop_of(references);
  const TrialReference judged = [&](const Context& trial, const std::string& name) {
    return part_of(reference_for(trial, name), outputs.at(name), flop, options.sampling);
  };
  std::vector<Finding> findings;
  const auto hand_over = [&] {
    for (Finding& finding : std::exchange(findings, {})) found(std::move(finding));
  };
  try {
    for (const auto& entry : outputs) {
      const std::string& name = entry.first;
      const Reference reference =
          part_of(references.at(name), entry.second, flop, options.sampling);
      const Assessment assessment =
          assess_output(context, name, reference, entry.second, tolerance, judged);
      findings.push_back(finding_of(Check::budget, name, assessment, options.explain, [&] {
        Diagnosis diagnosis = diagnose(reference, entry.second, tolerance);
        if (assessment.is_truncated) diagnosis.slip = Slip{Slip::Kind::truncates};
        if (assessment.within_budget)
          diagnosis.explaining_gpus = gpus_that_explain(context, name, entry.second, judged);
        if (assessment.within_budget || assessment.is_truncated) return diagnosis;
        if (!diagnosis.slip)
          diagnosis.slip =
              find_slip(context, name, entry.second, diagnosis, [&](const Reference& trial) {
                return part_of(trial, entry.second, trial.flop, Sampling::if_large);
              });
        add_advice(context, outputs, name, assessment, judged, options.explain, diagnosis);
        return diagnosis;
      }));
    }
    reconcile(context, outputs, judged, findings);
  } catch (...) {
    hand_over();
    throw;
  }
  hand_over();
}

void judge_probe(Context context, const Tensors& outputs, const Tolerance& tolerance,
                 const JudgeOptions& options, const FindingSink& found) {
  context.model.exact_sums = true;
  References references = references_for(context, outputs);
  for (auto& [name, reference] : references) {
    if (reference.suspects) reference = reference.suspects(outputs.at(name));
  }
  const double flop = flop_of(references);
  const bool sampled = options.sampling == Sampling::if_large && flop > largest_unsampled_flop;
  for (const auto& entry : outputs) {
    const Tensor& output = entry.second;
    Reference reference = part_of(references.at(entry.first), output, flop, options.sampling);
    // Its steps hide as much of the probe's sums as of the first call's, which were all judged.
    const bool thinned = context.problem.outputs.at(entry.first).is_quantised() &&
                         options.sampling == Sampling::if_large && reference.flop > small_flop &&
                         reference.sample;
    if (thinned) reference = reference.sample(share_of_a_quantised_probe);
    // Into so few bits even the probe's sums are rounded, in whatever way the case has allowed.
    const Tolerance limit =
        size_of(output.dtype()) == 1 && tolerance.may_loosen() ? tolerance : Tolerance();
    Assessment assessment = assess(reference, output, limit);
    // The projection has cleared the rows that were left out.
    if (!sampled && !thinned) assessment.error.values = output.count();
    if (assessment.verdict != Verdict::fail) {
      // A ReLU alone makes half of them zero.
      assessment.verdict =
          4 * count_zeros(output) > 3 * output.count() ? Verdict::inconclusive : Verdict::pass;
    }
    found(finding_of(Check::probe, entry.first, assessment, options.explain,
                     [&] { return diagnose(reference, output, limit); }));
  }
}

bool is_small(const Problem& problem, const Tensors& inputs) {
  for (const Operands* operands : {&problem.inputs, &problem.outputs}) {
    for (const auto& [name, operand] : *operands) {
      if (element_count(operand.shape) >= small_count) return false;
    }
  }
  // Other references take time to set up, and their flop are few beside their elements.
  const Op* op = op_of(problem);
  if (op != nullptr && op->cost) return op->cost(problem).flop < small_flop;
  if (op == nullptr || !(op->longest_sum || op->multiplies_matrices)) return true;
  const Context context = context_for(problem, inputs);
  return flop_of(references_for(context, problem.outputs)) < small_flop;
}

}  // namespace ulpgate
