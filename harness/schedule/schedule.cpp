#include "schedule/schedule.h"

#include <algorithm>
#include <atomic>

#include "conclude/conclude.h"
#include "schedule/executor.h"

namespace ulpgate {

Results run_plan(const Plan& plan, const RunOptions& options,
                 const std::function<void(const Result&)>& on_result) {
  const std::vector<Job>& jobs = plan.jobs();
  std::vector<std::optional<Result>> finished(jobs.size());
  std::atomic<size_t> next_job = 0;
  size_t next_shown = 0;
  std::mutex mutex;

  const auto work = [&](Executor& executor) {
    for (size_t i = next_job++; i < jobs.size(); i = next_job++) {
      Words ran_before;
      const Attempt done =
          executor.confirmed_attempt(jobs[i],
                                     {.rejudge = options.rejudge,
                                      .keep_tensors = wants_tensors(jobs[i], options.evidence),
                                      .sampling = options.sampling},
                                     ran_before);
      Result result = conclude(jobs[i], done);
      result.ran_before = std::move(ran_before);
      if (fails_run(result, {options.strict}) || result.verdict == Verdict::xfail)
        add_evidence(result, jobs[i], done, options.evidence);
      const std::scoped_lock lock(mutex);
      finished[i] = std::move(result);
      while (next_shown < jobs.size() && finished[next_shown]) on_result(*finished[next_shown++]);
    }
  };
  on_executors(std::min<int64_t>(options.jobs, std::ssize(jobs)), work,
               [&] { next_job = jobs.size(); });

  Results results;
  results.results.reserve(jobs.size());
  results.strict = options.strict;
  results.interrupted = next_shown < jobs.size();
  for (const Target& target : plan.targets().usable)
    results.platforms[target.key] = target.platform;
  for (size_t i = 0; i < jobs.size(); ++i) {
    if (!finished[i]) continue;
    if (i >= next_shown) on_result(*finished[i]);
    results.results.push_back(*std::move(finished[i]));
  }
  return results;
}

}  // namespace ulpgate
