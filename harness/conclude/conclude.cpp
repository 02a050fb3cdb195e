#include "conclude/conclude.h"

#include <set>

#include "baseline/compare.h"
#include "ops/op.h"

namespace ulpgate {
namespace {

void check_golden(Result& result, const Job& job, const BaselineLine* stored) {
  // An op that has no reference has passed nothing but the memory checks.
  const Verdict without_golden =
      op_of(*job.instance.source) != nullptr ? Verdict::pass : Verdict::inconclusive;
  if (stored == nullptr || stored->record.golden.empty() || result.change == Change::stale) {
    if (result.change != Change::stale) result.change = Change::added;
    if (without_golden != Verdict::pass)
      result.findings.add({Check::golden, without_golden, "", GoldenGap::not_recorded});
    return;
  }
  const Tolerance& tolerance = job.instance.settings->tolerance;
  const bool bits_may_differ = tolerance == Tolerance() && !stored->is_own;
  judge_against(stored->record.golden, result.record.golden, tolerance, [&](Finding finding) {
    if (finding.verdict == Verdict::fail && bits_may_differ)
      finding = {Check::golden, without_golden, finding.output, GoldenGap::other_hardware};
    if (finding.verdict == Verdict::fail) result.change = Change::worse;
    result.findings.add(std::move(finding));
  });
}

void check_baseline(Result& result, const Job& job, const Words& pooled_losses) {
  const Comparison found = compare(job.stored, {result.judged, result.record}, pooled_losses);
  result.change = found.change;
  result.gated = found.is_gated();
  if (found.line != nullptr && found.change != Change::stale)
    result.findings.add({Check::baseline});
  for (const Finding& loss : result.gated ? found.losses : std::vector<Finding>()) {
    result.findings.add(loss);
    result.pooled = *loss.as<Regression>() == Regression::less_accurate_pooled;
  }
  if (result.judged == Verdict::pass && !result.record.golden.empty())
    check_golden(result, job, found.line);
  if (found.line != nullptr && result.change != Change::same) result.stored = *found.line;
  // No line is what a baseline holds of a skip.
  if (found.line == nullptr && result.judged == Verdict::skip && job.platform_has_baselines)
    result.change = Change::same;
}

void take_from_findings(Result& result) {
  std::set<Check> checks;
  for (const Finding& finding : result.findings) {
    if (finding.verdict != Verdict::skip) checks.insert(finding.check);
    result.unguarded = result.unguarded || finding.as<Unguarded>() != nullptr;
    const auto* assessment = finding.as<Assessment>();
    if (assessment != nullptr && assessment->diagnosis && !result.picture)
      result.picture = assessment->diagnosis->picture;
    if (const auto* seen = finding.as<Intermittent>()) {
      result.ran_before = seen->ran_before;
      result.effort = seen->to_show;
      if (seen->calls.failures > 0) result.rate = seen->calls;
    }
  }
  for (const Check check : checks) result.checks.push_back(name_of(check));
}

}  // namespace

AccuracyChanges changes_to_pool(const Job& job, const Attempt& attempt) {
  return changes_to_pool(job.stored, {attempt.verdict(), attempt.record});
}

Result conclude(const Job& job, const Attempt& attempt, const Words& pooled_losses) {
  const Case& source = *job.instance.source;
  const Resolved& settings = *job.instance.settings;
  Result result;
  result.id = job.instance.id();
  result.case_name = source.name;
  result.file = source.file;
  result.line = source.line;
  result.baseline_file = source.baseline_file;
  result.platform = job.target->key;
  result.rules = settings.rules;
  result.expect_reason = settings.expect_reason;
  result.record = attempt.record;
  result.reused = attempt.reused;
  result.seconds = attempt.seconds;
  result.steps_by_backend = attempt.steps_by_backend;
  result.findings = attempt.findings;
  result.judged =
      is_wrong(attempt.verdict()) ? attempt.findings.verdict(settings.expect) : attempt.verdict();

  check_baseline(result, job, pooled_losses);
  std::vector<Verdict> expected = settings.expect;
  // Where none could be found, a pass is no surprise.
  if (!result.gated) std::erase(expected, Verdict::regressed);
  result.verdict = result.findings.verdict(expected);
  take_from_findings(result);
  if (settings.tolerance.kind != Tolerance::Kind::budget && source.graph &&
      source.graph->training && !source.graph->training->compares_gradients) {
    for (const double loss : result.record.reference_losses)
      result.loss_limits.push_back(settings.tolerance.reach(loss, job.instance.dtype));
  }
  result.unsupported = result.verdict == Verdict::skip && result.change != Change::worse &&
                       (result.findings.has(CallFailure::Kind::unsupported) ||
                        result.findings.has(CallFailure::Kind::unreadable));
  return result;
}

}  // namespace ulpgate
