#include "baseline/compare.h"

namespace ulpgate {
namespace {

bool is_right(Verdict verdict) {
  return verdict == Verdict::pass || verdict == Verdict::inconclusive;
}

std::vector<Finding> losses(const BaselineLine& before, const BaselineLine& now) {
  const auto loss = [](Regression kind, const std::string& output = "") {
    return Finding{Check::baseline, Verdict::regressed, output, kind};
  };
  // A graph can be inconclusive in one step, and then skipped at a later one.
  const bool skipped =
      now.verdict == Verdict::skip || (is_right(now.verdict) && now.record.output_digest.empty());
  if (before.verdict == Verdict::pass && skipped) return {loss(Regression::now_skipped)};
  if (!is_right(before.verdict) || !is_right(now.verdict)) return {};
  if (looser(now.record.arithmetic, before.record.arithmetic))
    return {loss(Regression::looser_arithmetic)};
  std::vector<Finding> found;
  for (const std::string& output : less_accurate_outputs(before.record, now.record))
    found.push_back(loss(Regression::less_accurate, output));
  return found;
}

bool same_outcome(const BaselineLine& before, const BaselineLine& now) {
  // What a failing kernel leaves in memory is not worth comparing.
  if (before.verdict == Verdict::xfail) return now.verdict == Verdict::xfail;
  // The first call's bits may be the stored ones, and a later call wrong.
  if (is_wrong(now.verdict)) return false;
  return before.record.output_digest == now.record.output_digest &&
         (!now.record.output_digest.empty() || before.verdict == now.verdict);
}

bool is_stale(const BaselineLine& stored, const BaselineLine& now) {
  return stored.record.problem_digest != now.record.problem_digest;
}

}  // namespace

Change change_of(const BaselineLine* stored, const BaselineLine& now) {
  if (stored == nullptr) return Change::added;
  if (is_stale(*stored, now)) return Change::stale;
  if (!losses(*stored, now).empty()) return Change::worse;
  if (same_outcome(*stored, now)) return Change::same;
  return is_wrong(now.verdict) || now.verdict == Verdict::xfail ? Change::worse : Change::drift;
}

bool same_hardware(const BaselineLine& a, const BaselineLine& b) {
  return a.fingerprint->hardware == b.fingerprint->hardware;
}

std::vector<Finding> regressions(const BaselineLine& stored, const BaselineLine& now) {
  return is_stale(stored, now) || !same_hardware(stored, now) ? std::vector<Finding>()
                                                              : losses(stored, now);
}

bool may_vouch(const BaselineLine& stored, const Record& planned) {
  const Record& before = stored.record;
  return stored.verdict == Verdict::pass && !before.other_digest.empty() &&
         before.problem_digest == planned.problem_digest && before.tolerance == planned.tolerance &&
         before.judge == planned.judge;
}

bool vouches_for(const BaselineLine& stored, const Record& now) {
  const Record& before = stored.record;
  return may_vouch(stored, now) && before.input_digest == now.input_digest &&
         before.output_digest == now.output_digest && before.other_digest == now.other_digest &&
         before.arithmetic == now.arithmetic;
}

}  // namespace ulpgate
