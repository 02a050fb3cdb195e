#include "conclude/conclude.h"

#include <fmt/format.h>

#include <algorithm>

#include "baseline/compare.h"
#include "ops/op.h"

namespace ulpgate {
namespace {

void prepend(Result& result, const Words& lines) {
  result.message.insert(result.message.begin(), lines.begin(), lines.end());
}

bool has_baseline_from_this_hardware(const Job& job) {
  return job.stored != nullptr &&
         job.stored->fingerprint->hardware == job.target->platform.fingerprint.hardware;
}

void compare_with_golden(Result& result, const Job& job) {
  const bool has_reference = find_op(job.instance.source->op) != nullptr;
  if (job.stored == nullptr || job.stored->record.golden.empty() ||
      result.change == Change::stale) {
    if (result.change != Change::stale) result.change = Change::added;
    if (has_reference) return;
    result.verdict = Verdict::inconclusive;
    prepend(result,
            {"there is no golden output to compare with; `baseline update` records this one"});
    return;
  }
  const Tolerance& tolerance = job.instance.settings->tolerance;
  Finding finding = judge_against(job.stored->record.golden, result.record.golden, tolerance);
  if (finding.verdict == Verdict::pass) return;
  if (finding.verdict == Verdict::fail && tolerance == Tolerance() &&
      !has_baseline_from_this_hardware(job)) {
    if (!has_reference) result.verdict = Verdict::inconclusive;
    prepend(result, {"it differs from a golden output from other hardware; give a tolerance"});
    return;
  }
  result.verdict = finding.verdict;
  if (finding.verdict == Verdict::fail) result.change = Change::worse;
  result.picture = std::move(finding.picture);
  prepend(result, finding.diagnosis);
}

void compare_with_baseline(Result& result, const Job& job) {
  const Comparison comparison =
      compare(job.stored, result.record, job.target->platform.fingerprint);
  result.change = comparison.change;
  result.explanation = comparison.explanation;
  if (!comparison.regression.empty()) {
    result.verdict = Verdict::regressed;
    prepend(result, {comparison.regression});
  } else if (result.verdict == Verdict::pass && !result.record.golden.empty()) {
    compare_with_golden(result, job);
  }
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
  result.verdict = attempt.record.verdict;
  result.record = attempt.record;
  result.message = attempt.message;
  result.picture = attempt.picture;
  result.reused = attempt.reused;

  const auto excused = [&] { return std::ranges::count(settings.expect, result.verdict) > 0; };
  const auto possible = [&](Verdict verdict) {
    return verdict != Verdict::regressed || has_baseline_from_this_hardware(job);
  };
  if (is_wrong(result.verdict) && excused()) result.record.verdict = Verdict::xfail;
  compare_with_baseline(result, job);
  if (job.stored != nullptr && result.change != Change::same) result.stored = job.stored->record;
  if (excused()) {
    prepend(result,
            {fmt::format("{}, as expected: {}", name_of(result.verdict), settings.expect_reason)});
    result.verdict = Verdict::xfail;
  } else if (result.verdict == Verdict::pass && std::ranges::any_of(settings.expect, possible)) {
    prepend(result, {"it passed, but was expected to fail: " + settings.expect_reason});
    result.verdict = Verdict::xpass;
  }
  return result;
}

}  // namespace ulpgate
