#include "schedule/flakiness.h"

#include "support/interrupt.h"

namespace ulpgate {
namespace {

constexpr double most_seconds = 10;
// A failure that the first number of calls seldom shows is tried with the second.
constexpr int64_t few_calls = 64;
constexpr int64_t many_calls = 1024;
constexpr int64_t workers_measured = 16;
constexpr int64_t enough_failures = 8;
constexpr double allowed_misses = 0.01;
constexpr double most_workers = 200;

int64_t workers_to_show(Rate workers) {
  // The failure that led here counts, where no other came.
  if (workers.failures == 0) workers = {1, workers.trials + 1};
  const double needed = std::log(allowed_misses) / std::log1p(-workers.interval().first);
  return static_cast<int64_t>(std::min(std::ceil(needed), most_workers));
}

void add_calls(Rate& calls, const Attempt& done, const AttemptOptions& options) {
  calls.failures += is_wrong(done.verdict()) ? 1 : 0;
  calls.trials += done.calls > 0 ? done.calls : options.repeats + 1;
}

// Returns in how many workers it failed.
int64_t measure(Executor& executor, const Job& job, int64_t calls, Intermittent& seen) {
  const AttemptOptions options = {.rejudge = true,
                                  .explain = Explain::no,
                                  .repeats = calls - 1,
                                  .sampling = Sampling::if_large};
  Rate workers;
  while (workers.trials < workers_measured && workers.failures < enough_failures) {
    const Attempt done = executor.attempt_afresh(job, options);
    add_calls(seen.calls, done, options);
    workers = {workers.failures + (is_wrong(done.verdict()) ? 1 : 0), workers.trials + 1};
    seen.to_show = {workers_to_show(workers), calls};
    if (workers.failures > 0) seen.ran_before.clear();
  }
  return workers.failures;
}

}  // namespace

Intermittent measure_flakiness(Executor& executor, const Job& job,
                               const std::vector<Job>& history) {
  Intermittent seen = {.to_show = {workers_to_show({}), few_calls}};
  for (const Job& earlier : history) seen.ran_before.push_back(earlier.instance.id());
  try {
    const TimeLimit limit(in_seconds(most_seconds));
    const int64_t failures = measure(executor, job, few_calls, seen);
    seen.needs_earlier_cases =
        failures == 0 && !history.empty() &&
        is_wrong(executor.attempt_afresh(job, {.explain = Explain::no}, history).verdict());
    if (seen.needs_earlier_cases) {
      seen.to_show = {workers_to_show({}), few_calls};
    } else if (failures < enough_failures / 2) {
      measure(executor, job, many_calls, seen);
    }
  } catch (const Interrupted&) {
    executor.dismiss(*job.target);
  }
  return seen;
}

Attempt attempt_in_fresh_workers(Executor& executor, const Job& job, const AttemptOptions& options,
                                 int64_t workers, const std::vector<Job>& before) {
  Rate calls;
  for (int64_t worker = 1;; ++worker) {
    Attempt done = executor.attempt_afresh(job, options, before);
    add_calls(calls, done, options);
    if (is_wrong(done.verdict()) && worker > 1) {
      done.findings.add({Check::confirmation, Verdict::flaky, "",
                         Intermittent{.calls = calls, .to_show = {workers, options.repeats + 1}}});
    }
    if (!done.findings.all_clear() || worker == workers) return done;
  }
}

}  // namespace ulpgate
