#include "judge/judge.h"

#include <fmt/format.h>

#include "judge/diagnosis.h"
#include "ops/op.h"
#include "support/loops.h"

namespace ulpgate {
namespace {

constexpr double largest_unsampled_flop = 1e11;
constexpr double flop_of_a_sample = 2e10;

using References = std::map<std::string, Reference>;

References references_for(const Context& context, const Tensors& outputs) {
  References references;
  for (const auto& [name, output] : outputs) {
    references[name] = reference_for(context, name);
  }
  return references;
}

double share_to_judge(const References& references, Sampling sampling) {
  double flop = 0;
  for (const auto& [name, reference] : references) flop += reference.flop;
  return sampling == Sampling::if_large && flop > largest_unsampled_flop ? flop_of_a_sample / flop
                                                                         : 1;
}

Reference part_of(const Reference& whole, double share) {
  return share < 1 && whole.sample ? whole.sample(share) : whole;
}

int64_t count_zeros(const Tensor& tensor) {
  return with_type(tensor.dtype(), [&]<class T>(T) {
    return count_where(tensor.count(),
                       [values = tensor.data<T>()](size_t i) { return values[i] == 0; });
  });
}

struct Declaration {
  Arithmetic arithmetic;
  std::string symptom;
  std::string intent;
};

const std::vector<Declaration> declarations = {
    {{.truncating_block = 8}, "an accumulator that truncates", "that"},
    {{.inputs = "tf32"}, "inputs rounded to 11 bits", "TF32"},
    {{.inputs = "bf16"}, "inputs rounded to 8 bits", "bf16"},
    {{.intermediates = "f32"}, "an intermediate result rounded to 24 bits", "f32"},
    {{.intermediates = "f16"}, "an intermediate result rounded to 11 bits", "f16"},
    {{.intermediates = "bf16"}, "an intermediate result rounded to 8 bits", "bf16"},
    {{.winograd_tile = 2}, "Winograd F(2,3)", "that"},
    {{.winograd_tile = 4}, "Winograd F(4,3)", "that"},
    {{.winograd_tile = 6}, "Winograd F(6,3)", "that"},
};

// A 16-bit kernel does not round to the other 16-bit type.
bool is_plausible(const Arithmetic& arithmetic, DType dtype) {
  const std::string type = arithmetic.inputs + arithmetic.intermediates;
  return type.empty() || size_of(dtype) > 2 || type == name_of(dtype);
}

// Of the declarations under which the output passes, the one that allows the least.
std::string passing_declaration(const Context& context, const std::string& name,
                                const Tensor& output, double share) {
  std::string advice;
  double least = INFINITY;
  for (const Declaration& declaration : declarations) {
    if (!is_plausible(declaration.arithmetic, context.model.dtype)) continue;
    Context trial = context;
    trial.model.arithmetic = loosest(context.model.arithmetic, declaration.arithmetic);
    if (trial.model.arithmetic == context.model.arithmetic) continue;
    const Assessment assessment = assess(part_of(reference_for(trial, name), share), output, {});
    if (assessment.verdict != Verdict::pass || assessment.allowance >= least) continue;
    least = assessment.allowance;
    advice = fmt::format("looks like {}; if {} is intended, set \"arithmetic\": {}",
                         declaration.symptom, declaration.intent, describe(trial.model.arithmetic));
  }
  return advice;
}

void add_location(Words& lines, const Diagnosis& diagnosis) {
  for (const std::string& element : diagnosis.worst) {
    lines.push_back((&element == diagnosis.worst.data() ? "worst  " : "       ") + element);
  }
  if (!diagnosis.place.empty()) lines.push_back("where  " + diagnosis.place);
}

std::string budget_opinion(const Assessment& assessment) {
  return fmt::format("the rounding budget would have {} it (rms error {:.2g}, largest {:.2g})",
                     assessment.within_budget ? "passed" : "failed", assessment.error.rms,
                     assessment.error.max);
}

void explain_failure(Finding& finding, const Context& context, const std::string& name,
                     const Tensor& output, const Tolerance& tolerance, const Assessment& assessment,
                     double share) {
  Diagnosis diagnosis =
      diagnose(name, part_of(reference_for(context, name), share), output, tolerance, assessment);
  Words& lines = finding.diagnosis;
  lines.push_back((name == "y" ? "" : name + ": ") + diagnosis.headline);
  add_location(lines, diagnosis);
  if (!diagnosis.precision.empty()) {
    lines.push_back(diagnosis.precision);
    const std::string advice = passing_declaration(context, name, output, share);
    if (!advice.empty()) lines.push_back(advice);
  } else if (diagnosis.gross) {
    lines.emplace_back(
        "errors this large come from indexing or a wrong formula, not from precision");
  }
  if (!diagnosis.tolerance.empty()) lines.push_back(diagnosis.tolerance);
  if (!finding.picture) finding.picture = std::move(diagnosis.picture);
}

// The output that stands for a result: the worst of those that are large enough to compare.
bool more_telling(const ErrorStats& a, const ErrorStats& b) {
  return std::pair(a.values >= fewest_comparable_values, a.rms) >
         std::pair(b.values >= fewest_comparable_values, b.rms);
}

}  // namespace

Finding judge(const Computation& computation, const Tolerance& tolerance, Explain explain) {
  const Context context = {
      computation.problem, computation.inputs, {computation.problem.dtype, computation.arithmetic}};
  Finding finding;
  Words notes;
  const References references = references_for(context, computation.outputs);
  const double share = share_to_judge(references, computation.sampling);
  for (const auto& [name, output] : computation.outputs) {
    const Reference reference = part_of(references.at(name), share);
    Assessment assessment = assess(reference, output, tolerance);
    if (assessment.error.values < output.count()) {
      finding.sampled = true;
      notes.push_back(fmt::format(
          "sampled: {} of {} values of {} were judged, every edge among them; --rejudge judges all",
          with_commas(assessment.error.values), with_commas(output.count()), name));
    }
    if (!finding.error || more_telling(assessment.error, *finding.error)) {
      finding.error = assessment.error;
    }
    if (assessment.verdict == Verdict::fail) {
      finding.lost_precision = assessment.errors_are_small &&
                               (finding.lost_precision || finding.verdict != Verdict::fail);
      finding.verdict = Verdict::fail;
      if (explain == Explain::yes)
        explain_failure(finding, context, name, output, tolerance, assessment, share);
    } else if (assessment.verdict == Verdict::inconclusive) {
      if (finding.verdict == Verdict::pass) finding.verdict = Verdict::inconclusive;
      notes.push_back(
          fmt::format("an all-zero {} would pass too: the {} is too wide for these inputs", name,
                      tolerance == Tolerance() ? "rounding budget" : "tolerance"));
    }
    if (tolerance == Tolerance()) continue;
    if (tolerance.scale != 1) assessment = assess(reference, output, {});
    notes.push_back((name == "y" ? "" : name + ": ") + budget_opinion(assessment));
  }
  std::ranges::move(notes, std::back_inserter(finding.diagnosis));
  return finding;
}

bool is_about_precision(const std::string& line) {
  return line.starts_with("looks like") || line.ends_with("precision lost") ||
         line.ends_with("from precision");
}

Finding judge_against(const Tensors& golden, const Tensors& outputs, const Tolerance& tolerance) {
  const Tolerance limit = tolerance == Tolerance() ? Tolerance{Tolerance::Kind::ulps} : tolerance;
  Finding finding;
  for (const auto& [name, output] : outputs) {
    if (!golden.contains(name) || golden.at(name).shape() != output.shape()) {
      return {.verdict = Verdict::fail,
              .diagnosis = {"the golden " + name + " is missing or has another shape"}};
    }
    const Reference reference =
        blockwise_reference(output.count(), [stored = golden.at(name)](const Indices& at) {
          return Noisy::input(stored.dtype(), stored.gather(at));
        });
    const Assessment assessment = assess(reference, output, limit);
    if (assessment.verdict == Verdict::inconclusive) {
      finding = {
          .verdict = assessment.verdict,
          .diagnosis = {"an all-zero " + name + " would pass too: the tolerance is too wide"}};
    }
    if (assessment.verdict != Verdict::fail) continue;
    Diagnosis diagnosis = diagnose(name, reference, output, limit, assessment);
    finding = {Verdict::fail,
               {},
               {"against the golden " + name + ", " + diagnosis.headline},
               std::move(diagnosis.picture)};
    add_location(finding.diagnosis, diagnosis);
    if (!diagnosis.tolerance.empty()) finding.diagnosis.push_back(diagnosis.tolerance);
    break;
  }
  return finding;
}

Finding judge_probe(const Computation& computation, Explain explain) {
  const Context context = {computation.problem,
                           computation.inputs,
                           {.dtype = computation.problem.dtype,
                            .arithmetic = computation.arithmetic,
                            .exact_sums = true}};
  Finding finding;
  References references = references_for(context, computation.outputs);
  for (auto& [name, reference] : references) {
    if (reference.suspects) reference = reference.suspects(computation.outputs.at(name));
  }
  const double share = share_to_judge(references, computation.sampling);
  finding.sampled = share < 1;
  for (const auto& [name, output] : computation.outputs) {
    const Reference reference = part_of(references.at(name), share);
    Assessment assessment = assess(reference, output, {});
    // The rows that were left out are right.
    if (!finding.sampled) assessment.error.values = output.count();
    if (assessment.verdict == Verdict::fail) {
      finding.verdict = Verdict::fail;
      if (explain == Explain::no) break;
      Diagnosis diagnosis = diagnose(name, reference, output, {}, assessment);
      finding.diagnosis = {"on small integers, whose sums are exact, " + diagnosis.headline};
      add_location(finding.diagnosis, diagnosis);
      finding.picture = std::move(diagnosis.picture);
      break;
    }
    // A ReLU alone makes half of them zero.
    if (4 * count_zeros(output) > 3 * output.count()) finding.verdict = Verdict::inconclusive;
  }
  return finding;
}

}  // namespace ulpgate
