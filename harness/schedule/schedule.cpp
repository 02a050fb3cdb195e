#include "schedule/schedule.h"

#include <algorithm>
#include <atomic>

#include "conclude/conclude.h"
#include "schedule/executor.h"
#include "support/interrupt.h"

namespace ulpgate {
namespace {

// An error here costs this result alone.
Result run_job(Executor& executor, const Job& job, const RunOptions& options) {
  Attempt done;
  try {
    done = executor.confirmed_attempt(
        job, {.rejudge = options.rejudge,
              .keep_tensors = wants_tensors(job, options.publishing.evidence),
              .sampling = options.sampling,
              .extra_calls = options.extra_calls});
    return publish(conclude(job, done), job, done, options.publishing);
  } catch (const Interrupted&) {
    throw;
  } catch (const std::exception& error) {
    done.findings.add(call_failure({CallFailure::Kind::harness_error, error.what()}));
    const Job without_baseline = {job.target, job.instance, nullptr};
    return publish(conclude(without_baseline, done), job, done,
                   {.describe = options.publishing.describe, .keep = options.publishing.keep});
  }
}

}  // namespace

std::vector<Result> run_plan(const Plan& plan, const RunOptions& options,
                             const std::function<void(const Result&)>& in_order) {
  const std::vector<Job>& jobs = plan.jobs();
  std::vector<Result> results;
  results.reserve(jobs.size());
  std::map<size_t, Result> early;  // finished before an earlier job
  std::atomic<size_t> next_job = 0;
  std::mutex mutex;
  const auto take_first = [&] {
    in_order(results.emplace_back(std::move(early.extract(early.begin()).mapped())));
  };

  const auto work = [&](Executor& executor) {
    for (size_t i = next_job++; i < jobs.size(); i = next_job++) {
      Result result = run_job(executor, jobs[i], options);
      const std::scoped_lock lock(mutex);
      early.emplace(i, std::move(result));
      while (early.contains(results.size())) take_first();
    }
  };
  on_executors(std::min<int64_t>(options.jobs, std::ssize(jobs)), work,
               [&] { next_job = jobs.size(); });
  while (!early.empty()) take_first();
  return results;
}

}  // namespace ulpgate
