#include "conclude/pool_shards.h"

#include "baseline/compare.h"

namespace ulpgate {
namespace {

AccuracyChanges changes_of(const Result& result) {
  if (!result.stored) return {};
  return changes_to_pool({&*result.stored, 1}, {result.judged, result.record});
}

}  // namespace

void pool_shards(Results& merged, const std::function<Words(const Finding&)>& describe) {
  std::map<std::string, Pools> pools;
  std::vector<Result> results = merged.results.unpacked();
  for (const Result& result : results) pools[result.platform].add(result.id, changes_of(result));
  for (Result& result : results) {
    // Under a rule that expects a regression, the verdict is xpass.
    if (result.verdict != Verdict::pass || result.change != Change::drift) continue;
    for (const std::string& output : pools[result.platform].losses(result.id, changes_of(result))) {
      result.change = Change::worse;
      if (!result.gated) continue;
      const Finding loss = {Check::baseline, Verdict::regressed, output,
                            Regression::less_accurate_pooled};
      result.findings.add(loss);
      result.verdict = result.findings.verdict();
      result.message.insert(result.message.begin(), describe(loss).front());
    }
  }
  merged.results = std::move(results);
}

}  // namespace ulpgate
