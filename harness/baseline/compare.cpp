#include "baseline/compare.h"

#include <algorithm>

namespace ulpgate {
namespace {

// Back ends once declared any tensor cores as a truncating block.
bool declares_more(const Arithmetic& now, Arithmetic before) {
  if (before.truncating_block > 0 && before.tensor_cores.empty())
    before =
        loosest(before, {.tensor_cores = now.tensor_cores, .promote_every = now.promote_every});
  return looser(now, before);
}

bool is_right(Verdict verdict) {
  return verdict == Verdict::pass || verdict == Verdict::inconclusive;
}

std::vector<Finding> losses(const BaselineLine& before, const BaselineLine& now,
                            const Words& pooled) {
  const auto loss = [](Regression kind, const std::string& output = "") {
    return Finding{Check::baseline, Verdict::regressed, output, kind};
  };
  // A graph can be inconclusive in one step, and then skipped at a later one.
  const bool skipped =
      now.verdict == Verdict::skip || (is_right(now.verdict) && now.record.output_digest.empty());
  if (before.verdict == Verdict::pass && skipped) return {loss(Regression::now_skipped)};
  if (!is_right(now.verdict)) return {};
  if (is_right(before.verdict) && declares_more(now.record.arithmetic, before.record.arithmetic))
    return {loss(Regression::looser_arithmetic)};
  std::vector<Finding> found;
  const Words own = less_accurate_outputs(before, now.record);
  found.reserve(own.size() + pooled.size());
  for (const std::string& output : own) found.push_back(loss(Regression::less_accurate, output));
  for (const std::string& output : own.empty() ? pooled : Words())
    found.push_back(loss(Regression::less_accurate_pooled, output));
  return found;
}

bool same_outcome(const BaselineLine& before, const BaselineLine& now) {
  // What a failing kernel leaves in memory is not worth comparing.
  if (before.verdict == Verdict::xfail) return now.verdict == Verdict::xfail;
  // The first call's bits may be the stored ones, and a later call wrong.
  if (is_wrong(now.verdict) || now.verdict == Verdict::xfail) return false;
  // A kernel whose bits vary between calls has none to keep.
  if (before.record.nondeterministic && !now.record.output_digest.empty()) return true;
  return before.record.output_digest == now.record.output_digest &&
         (!now.record.output_digest.empty() || before.verdict == now.verdict);
}

Comparison compare_with(const BaselineLine& stored, const BaselineLine& now, const Words& pooled) {
  if (stored.record.problem_digest != now.record.problem_digest) return {&stored, Change::stale};
  if (std::vector<Finding> found = losses(stored, now, pooled); !found.empty())
    return {&stored, Change::worse, std::move(found)};
  if (same_outcome(stored, now)) return {&stored, Change::same};
  const bool wrong = is_wrong(now.verdict) || now.verdict == Verdict::xfail;
  return {&stored, wrong ? Change::worse : Change::drift};
}

// The lowest decides. Other bits must satisfy every line, or else one that was accepted as worse:
// a row of new machines could otherwise each lose a little.
auto rank(const Comparison& found) {
  const bool excused = !found.line->is_own && found.line->accepted && found.line->record.error &&
                       found.change != Change::worse;
  return std::tuple(found.change == Change::stale, !found.line->is_own,
                    found.change != Change::same, !excused, found.change != Change::worse);
}

}  // namespace

Comparison compare(History history, const BaselineLine& now, const Words& pooled_losses) {
  Comparison nearest;
  for (const BaselineLine& line : history) {
    Comparison found = compare_with(line, now, {});
    if (nearest.line == nullptr || rank(found) < rank(nearest)) nearest = std::move(found);
  }
  return nearest.line == nullptr || pooled_losses.empty()
             ? nearest
             : compare_with(*nearest.line, now, pooled_losses);
}

AccuracyChanges changes_to_pool(History history, const BaselineLine& now) {
  const Comparison found = compare(history, now);
  if (found.line == nullptr || found.change == Change::stale || !is_right(found.line->verdict) ||
      !is_right(now.verdict) || found.line->record.output_digest == now.record.output_digest)
    return {};
  AccuracyChanges changes = accuracy_changes(*found.line, now.record);
  std::erase_if(changes, [](const AccuracyChange& change) { return !change.needs_pool(); });
  return changes;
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
