#include "results/result.h"

#include <algorithm>

namespace ulpgate {
namespace {

bool always_fails(Verdict verdict) { return is_wrong(verdict) || verdict == Verdict::regressed; }

}  // namespace

bool has_baseline_state(const Result& result) {
  return result.verdict != Verdict::skip ||
         (result.change != Change::same && result.change != Change::added);
}

bool is_ungated(const Result& result) { return !result.gated && has_baseline_state(result); }

std::string failed_gate(const Result& result, const Policy& policy) {
  if (always_fails(result.verdict)) return "";
  const bool compared = policy.compared && has_baseline_state(result);
  for (const std::string& state :
       {name_of(result.verdict), compared ? name_of(result.change) : ""}) {
    if (contains(gate_names, state) && policy.fails_on(state)) return state;
  }
  return "";
}

bool fails_run(const Result& result, const Policy& policy) {
  return always_fails(result.verdict) || !failed_gate(result, policy).empty();
}

int64_t count_failing(const Results& results) {
  return std::ranges::count_if(results.results,
                               [&](const Result& result) { return fails_run(result, results); });
}

bool fails_on_missing(const Results& results) {
  return !results.missing.empty() && results.fails_on("missing");
}

bool ran_nothing(const Results& results) {
  // Release 0.1 did not write a hunt's trials.
  if (!results.compared && results.results.empty())
    return results.trials && results.trials->trials == 0;
  return results.shard.count == 1 &&
         std::ranges::count(results.results, Verdict::skip, &Result::verdict) ==
             std::ssize(results.results);
}

}  // namespace ulpgate
