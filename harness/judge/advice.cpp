#include "judge/advice.h"

#include <algorithm>

#include "judge/assess.h"
#include "judge/declarations.h"
#include "judge/likeliest.h"
#include "judge/other_forms.h"
#include "judge/patterns.h"
#include "judge/which_gpu.h"
#include "judge/wrong_sums.h"
#include "ops/context.h"

namespace ulpgate {
namespace {

Rounding rounded_output(const Trials& trials, const std::optional<Pattern>& pattern) {
  const bool fits = pattern && pattern->kind == Pattern::Kind::fits_narrower_type;
  const DType narrow = fits ? pattern->dtype : DType::f16;
  if (fits ? !is_rounded_to(narrow, trials.sample())
           : !is_rounded_twice(narrow, trials.output().dtype(), trials.sample()))
    return {};
  return {.slip = Slip{Slip::Kind::narrows, "", name_of(narrow)}};
}

Rounding reproduced_rounding(const Trials& trials, const std::optional<Pattern>& pattern) {
  Rounding found = find_rounded_inputs(trials);
  // A formula's inputs have names of their own in `may_round`, which allow less.
  const bool may_be_narrower = trials.context().problem.formula && found.is_found() &&
                               !(found.declaration && found.declaration->added.inputs != "bf16");
  if (!found.is_found()) found = rounded_output(trials, pattern);
  if (found.is_found() && !may_be_narrower) return found;
  const Rounding of_values = find_rounded_values(trials);
  return of_values.declaration || !found.is_found() ? of_values : found;
}

bool speaks_against(const std::string& output, const Diagnosis& other,
                    const Diagnosis::Declaration& declaration) {
  const auto& rounded = declaration.added.may_round;
  if (other.declaration || rounded.contains(output)) return false;
  // A sum of one part is a rounded output.
  if (other.slip && other.slip->kind == Slip::Kind::narrows)
    return !declaration.reproduces || !rounded.contains(partial_sums);
  return other.slip || (other.pattern && !declaration.reproduces);
}

size_t names_of(const Diagnosis& diagnosis) {
  return diagnosis.declaration->added.may_round.size();
}

void search_for_cause(const Trials& trials, const Assessment& assessment, Diagnosis& diagnosis) {
  // What rounded inputs flip may pass for a rounded scale, or for truncation.
  if (diagnosis.slip) {
    diagnosis.declaration = find_rounded_inputs(trials).declaration;
    if (diagnosis.declaration) diagnosis.slip.reset();
    return;
  }
  diagnosis.pattern = pattern_of(trials.sample(), trials.output());
  diagnosis.slip = find_stall(trials);
  if (diagnosis.slip) return;
  // No declaration is a reason for a wrong sum of integers.
  const bool may_declare = accumulator_of(trials.context().problem) != DType::i64;
  diagnosis.declaration = reproducing_gpu(trials);
  if (diagnosis.declaration) return;
  if (const Rounding found =
          may_declare ? reproduced_rounding(trials, diagnosis.pattern) : Rounding();
      found.is_found()) {
    diagnosis.declaration = found.declaration;
    diagnosis.slip = found.slip;
    return;
  }
  diagnosis.slip = find_other_form(trials);
  if (diagnosis.slip) return;
  const WrongSum sum = find_wrong_sum(trials);
  diagnosis.may_be_a_narrow_sum = sum.may_be_narrow;
  if (sum.slip) {
    if (may_declare) diagnosis.declaration = declaration_of(*sum.slip, trials);
    if (!diagnosis.declaration) diagnosis.slip = sum.slip;
    return;
  }
  diagnosis.slip = find_unstable_form(trials);
  const bool is_ambiguous = sum.is_sized_as_narrow && trials.has_lone_sums();
  if (!diagnosis.slip && may_declare && assessment.errors_are_small && !is_ambiguous)
    diagnosis.declaration = likeliest_declaration(trials, diagnosis.pattern.has_value());
}

}  // namespace

void add_advice(const Context& context, const Tensors& outputs, const std::string& name,
                const Assessment& assessment, const TrialReference& judged, Explain explain,
                Diagnosis& diagnosis) {
  if (diagnosis.slip && diagnosis.slip->kind != Slip::Kind::rounds &&
      diagnosis.slip->kind != Slip::Kind::truncates)
    return;
  try {
    search_for_cause(Trials(context, outputs, name, assessment, diagnosis.worst, judged, explain),
                     assessment, diagnosis);
  } catch (const OutOfTrials&) {
    diagnosis.is_cut_short = true;
  }
}

void reconcile(const Context& context, const Tensors& outputs, const TrialReference& judged,
               std::vector<Finding>& findings) {
  if (findings.size() < 2) return;
  std::map<std::string, Diagnosis> found;
  for (const Finding& finding : findings) {
    if (const auto& diagnosis = finding.as<Assessment>()->diagnosis)
      found.emplace(finding.output, *diagnosis);
  }
  for (Finding& finding : findings) {
    std::optional<Diagnosis>& own = std::get<Assessment>(finding.detail).diagnosis;
    if (!own || !own->declaration) continue;
    const auto covers = [&](const Diagnosis& other) {
      if (!other.declaration || !other.declaration->reproduces ||
          other.declaration->added == own->declaration->added ||
          (own->declaration->reproduces && names_of(other) >= names_of(*own)))
        return false;
      Context trial = context;
      trial.model.arithmetic = other.declaration->whole;
      return assess(judged(trial, finding.output), outputs.at(finding.output), {}).verdict ==
             Verdict::pass;
    };
    if (std::ranges::any_of(found, [&](const auto& other) {
          return speaks_against(other.first, other.second, *own->declaration) ||
                 covers(other.second);
        }))
      own->declaration.reset();
  }
}

}  // namespace ulpgate
