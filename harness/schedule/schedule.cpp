#include "schedule/schedule.h"

#include <algorithm>
#include <atomic>

#include "conclude/conclude.h"
#include "schedule/executor.h"
#include "support/activity.h"
#include "support/interrupt.h"

namespace ulpgate {
namespace {

constexpr int64_t calls_to_find_variation = 8;
// Of the attempts that wait for their pool, so many keep their tensors for a bundle.
constexpr size_t most_waiting_with_tensors = 16;

// A job that has run: its result or, if that depends on its case's pool, its attempt.
struct Finished {
  const Job* job;
  std::variant<Result, Attempt> outcome;
};

// An error costs this result alone.
Result after_error(const Job& job, Attempt done, const std::exception& error,
                   const Publishing& publishing) {
  done.findings.add(call_failure({CallFailure::Kind::harness_error, error.what()}));
  return publish(conclude({job.target, job.instance}, done), job, done,
                 {.describe = publishing.describe, .keep = publishing.keep});
}

Result result_of(const Job& job, const Attempt& done, const Words& pooled_losses,
                 const Publishing& publishing) {
  try {
    return publish(conclude(job, done, pooled_losses), job, done, publishing);
  } catch (const Interrupted&) {
    throw;
  } catch (const std::exception& error) {
    return after_error(job, done, error, publishing);
  }
}

Finished run_job(Executor& executor, const Job& job, const RunOptions& options) {
  Attempt done;
  try {
    const bool bits_matter = options.may_be_recorded || !job.stored.empty();
    done = executor.confirmed_attempt(
        job, {.rejudge = options.rejudge,
              .explain = options.sampling == Sampling::never ? Explain::yes : Explain::briefly,
              .keep_tensors = wants_tensors(job, options.publishing.evidence),
              .sampling = options.sampling,
              .extra_calls = options.extra_calls,
              .calls_to_find_variation = bits_matter ? calls_to_find_variation : 0});
  } catch (const Interrupted&) {
    throw;
  } catch (const std::exception& error) {
    return {&job, after_error(job, done, error, options.publishing)};
  }
  if (!changes_to_pool(job, done).empty()) return {&job, std::move(done)};
  return {&job, result_of(job, done, {}, options.publishing)};
}

// Takes jobs in the plan's order, and holds a case's back from the first that needs its pool.
class Collector {
 public:
  Collector(const Publishing& publishing, const std::function<void(const Result&)>& in_order)
      : publishing_(publishing), in_order_(in_order) {}

  void add(Finished finished) {
    const Job& job = *finished.job;
    if (!waiting_.empty() &&
        (waiting_.front().job->target != job.target ||
         waiting_.front().job->instance.source->name != job.instance.source->name))
      flush();
    if (auto* done = std::get_if<Attempt>(&finished.outcome)) {
      pools_.add(job.instance.id(), changes_to_pool(job, *done));
      if (waiting_.size() >= most_waiting_with_tensors) done->inputs = done->outputs = {};
    }
    waiting_.push_back(std::move(finished));
    if (std::holds_alternative<Result>(waiting_.front().outcome)) flush();
  }

  ResultList finish() {
    flush();
    return std::move(results_);
  }

 private:
  void flush() {
    for (Finished& finished : std::exchange(waiting_, {})) {
      const Job& job = *finished.job;
      if (const auto* done = std::get_if<Attempt>(&finished.outcome))
        finished.outcome = result_of(
            job, *done, pools_.losses(job.instance.id(), changes_to_pool(job, *done)), publishing_);
      in_order_(std::get<Result>(finished.outcome));
      results_.push_back(std::get<Result>(std::move(finished.outcome)));
    }
    pools_ = {};
  }

  const Publishing& publishing_;
  const std::function<void(const Result&)>& in_order_;
  std::vector<Finished> waiting_;
  Pools pools_;
  ResultList results_;
};

bool is_on_gpu(const Target& target) { return target.platform.fingerprint.get("device") == "gpu"; }

// The jobs from `first` that share their executors. A back end on a GPU has its own, so that its
// workers are gone before the next one's start.
size_t end_of_stretch(const std::vector<Job>& jobs, size_t first) {
  const Target* target = jobs[first].target;
  const auto joins = [&](const Job& job) {
    return is_on_gpu(*target) ? job.target == target : !is_on_gpu(*job.target);
  };
  size_t end = first;
  while (end < jobs.size() && joins(jobs[end])) ++end;
  return end;
}

}  // namespace

int jobs_for(const Targets& targets, const RunOptions& options) {
  return std::ranges::any_of(targets.usable, is_on_gpu) ? options.jobs_on_gpu : options.jobs;
}

ResultList run_plan(const Plan& plan, const RunOptions& options,
                    const std::function<void(const Result&)>& in_order) {
  const std::vector<Job>& jobs = plan.jobs();
  Activity running("running", std::ssize(jobs));
  Collector collector(options.publishing, in_order);
  std::map<size_t, Finished> early;  // finished before an earlier job
  size_t collected = 0;
  std::mutex mutex;
  const auto take_first = [&] { collector.add(std::move(early.extract(early.begin()).mapped())); };

  for (size_t first = 0, end = 0; first < jobs.size(); first = end) {
    end = end_of_stretch(jobs, first);
    std::atomic<size_t> next_job = first;
    const auto work = [&](Executor& executor) {
      for (size_t i = next_job++; i < end; i = next_job++) {
        Finished finished = run_job(executor, jobs[i], options);
        running.count_step();
        const std::scoped_lock lock(mutex);
        early.emplace(i, std::move(finished));
        for (; early.contains(collected); ++collected) take_first();
      }
    };
    const int64_t at_once = is_on_gpu(*jobs[first].target) ? options.jobs_on_gpu : options.jobs;
    on_executors(std::min(at_once, static_cast<int64_t>(end - first)), work,
                 [&] { next_job = end; });
  }
  while (!early.empty()) take_first();
  return collector.finish();
}

}  // namespace ulpgate
