#include "conclude/conclude.h"

#include <set>

#include "baseline/compare.h"
#include "ops/op.h"

namespace ulpgate {
namespace {

void check_golden(Result& result, const Job& job, const BaselineLine& now) {
  // An op that has no reference has passed nothing but the memory checks.
  const Verdict without_golden =
      find_op(job.instance.source->op) != nullptr ? Verdict::pass : Verdict::inconclusive;
  if (job.stored == nullptr || job.stored->record.golden.empty() ||
      result.change == Change::stale) {
    if (result.change != Change::stale) result.change = Change::added;
    if (without_golden != Verdict::pass)
      result.findings.add({Check::golden, without_golden, "", GoldenGap::not_recorded});
    return;
  }
  const Tolerance& tolerance = job.instance.settings->tolerance;
  const bool bits_may_differ = tolerance == Tolerance() && !same_hardware(*job.stored, now);
  judge_against(job.stored->record.golden, now.record.golden, tolerance, [&](Finding finding) {
    if (finding.verdict == Verdict::fail && bits_may_differ)
      finding = {Check::golden, without_golden, finding.output, GoldenGap::other_hardware};
    if (finding.verdict == Verdict::fail) result.change = Change::worse;
    result.findings.add(std::move(finding));
  });
}

void check_baseline(Result& result, const Job& job, const BaselineLine& now) {
  result.change = change_of(job.stored, now);
  if (job.stored != nullptr && result.change != Change::stale) {
    const std::vector<Finding> found = regressions(*job.stored, now);
    for (const Finding& finding : found) result.findings.add(finding);
    if (found.empty()) result.findings.add({Check::baseline});
  }
  if (now.verdict == Verdict::pass && !now.record.golden.empty()) check_golden(result, job, now);
  if (job.stored != nullptr && result.change != Change::same) result.stored = *job.stored;
}

void take_from_findings(Result& result) {
  std::set<Check> checks;
  for (const Finding& finding : result.findings) {
    if (finding.verdict != Verdict::skip) checks.insert(finding.check);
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

Result conclude(const Job& job, const Attempt& attempt) {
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

  const BaselineLine now = {result.judged, result.record,
                            std::make_shared<Fingerprint>(job.target->platform.fingerprint)};
  check_baseline(result, job, now);
  std::vector<Verdict> expected = settings.expect;
  // Where none could be found, a pass is no surprise.
  if (job.stored == nullptr || !same_hardware(*job.stored, now))
    std::erase(expected, Verdict::regressed);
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
