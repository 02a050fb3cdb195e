#include "schedule/executor.h"

#include <future>

#include "call/worker_kernel.h"
#include "schedule/flakiness.h"
#include "support/activity.h"
#include "support/interrupt.h"

namespace ulpgate {
namespace {

using Kind = CallFailure::Kind;

constexpr size_t jobs_remembered = 32;
constexpr size_t most_worker_sets = 8;
// An idle worker keeps its last job's pages, which the memory gate does not count.
constexpr int64_t largest_kept_share = 64;

std::shared_ptr<Worker> start_worker(const Target& target, const KernelRequest& request) {
  Launch launch = request.fallback.empty() ? target.launch : target.launch_of(request.fallback);
  launch.in_process = launch.in_process && !request.fresh_worker;
  auto worker = std::make_shared<Worker>(launch);
  if (worker->handshake().status != 0) throw WorkerLost(worker->handshake().fact("message"), false);
  return worker;
}

std::optional<CallFailure> reason_not_to_run(const Job& job, int64_t needed, int64_t available) {
  if (const auto& reason = job.instance.settings->skip_reason)
    return CallFailure{Kind::skipped_by_rule, *reason};
  if (job.target->open_error) return CallFailure{Kind::not_opened, *job.target->open_error};
  if (needed > available) return CallFailure{Kind::too_large, "", needed};
  return std::nullopt;
}

bool ran_out_of_room(const Attempt& attempt) {
  return attempt.findings.has(Kind::out_of_memory) || attempt.findings.has(Kind::file_size_limit);
}

// An unstable case is not the kernel's doing.
bool kernel_was_wrong(const Attempt& attempt) {
  return is_wrong(attempt.verdict()) && attempt.verdict() != Verdict::unstable;
}

// Of a case of one op, whose first call's bits decide that whatever else happens.
std::string output_beyond_budget(const Attempt& attempt) {
  const auto is_that = [](const Finding& finding) {
    return finding.check == Check::budget && finding.verdict == Verdict::fail &&
           finding.data == Data::own && finding.call == 1 && !finding.step;
  };
  return std::ranges::any_of(attempt.findings, is_that) ? attempt.record.output_digest : "";
}

// Whether the step that failed in the first has passed in the second, or the other way round.
bool contradicts(const Attempt& first, const Attempt& again) {
  if (again.verdict() == Verdict::flaky) return true;
  if (!kernel_was_wrong(again))
    return again.findings.all_clear() || again.verdict() == Verdict::unstable;
  return !again.findings.has(Kind::no_worker) && !again.findings.has(Kind::harness_error) &&
         again.findings.first_wrong()->step_number() != first.findings.first_wrong()->step_number();
}

}  // namespace

bool Executor::stop_gpu_workers() {
  bool stopped = false;
  for (const auto& [target, workers] : workers_) {
    for (const auto& [fallback, worker] : workers.by_fallback) {
      if (!worker || !worker->is_on_gpu() || !worker->is_running()) continue;
      worker->stop();
      stopped = true;
    }
  }
  return stopped;
}

void Executor::bring_up(std::shared_ptr<Worker>& worker, const Target& target,
                        const KernelRequest& request) {
  try {
    if (!worker) worker = start_worker(target, request);
    if (!worker->is_running()) worker->restart();
  } catch (const WorkerLost&) {
    // A GPU may admit one process, or lack the memory for a second context.
    if (!stop_gpu_workers()) throw;
    bring_up(worker, target, request);
  }
}

Attempt Executor::attempt_in_workers(const Job& job, const Problem& problem,
                                     const AttemptOptions& options) {
  if (!workers_.contains(job.target) && workers_.size() == most_worker_sets)
    workers_.erase(workers_.begin());
  WorkerSet& workers = workers_[job.target];
  const int64_t scratch_limit = memory_.total() - memory_needed(problem);
  const auto open = [&](const KernelRequest& request) {
    std::shared_ptr<Worker> once;
    std::shared_ptr<Worker>& worker =
        request.fresh_worker ? once : workers.by_fallback[request.fallback];
    bring_up(worker, *job.target, request);
    const Case& source = *job.instance.source;
    const Options settings =
        request.fallback.empty() ? job.options() : source.options_for(request.fallback);
    return kernel_in(worker, request.problem, settings, scratch_limit,
                     source.deterministic || source.batch_invariant);
  };
  try {
    return ulpgate::attempt(open, job, problem, options);
  } catch (const Interrupted&) {
    dismiss(*job.target);
    throw;
  }
}

Attempt Executor::attempt(const Job& job, const AttemptOptions& options) {
  throw_if_interrupted();
  const Problem problem = problem_of(job.instance);
  const int64_t needed = memory_needed(problem);
  if (auto reason = reason_not_to_run(job, needed, memory_.total())) {
    Attempt not_run = blank_attempt(job, problem);
    not_run.findings.add(call_failure(*std::move(reason)));
    return not_run;
  }
  const Activity running(job.instance.id() + " on " + job.target->platform.backend);
  // Libraries often copy every tensor to a layout of their own.
  const MemoryGate::Ticket ticket(memory_, 2 * needed);
  const bool was_used = workers_.contains(job.target);
  Attempt done = attempt_in_workers(job, problem, options);
  // Earlier jobs may have leaked the memory that this one lacked.
  if (was_used && ran_out_of_room(done) && !is_wrong(done.verdict())) {
    dismiss(*job.target);
    done = attempt_in_workers(job, problem, options);
  }
  std::deque<Job>& recent = workers_[job.target].recent;
  if (kernel_was_wrong(done)) history_.assign(recent.begin(), recent.end());
  if (done.verdict() != Verdict::skip) recent.push_back(job);
  if (recent.size() > jobs_remembered) recent.pop_front();
  if (kernel_was_wrong(done) || ran_out_of_room(done) ||
      needed > memory_.total() / largest_kept_share)
    dismiss(*job.target);
  return done;
}

Attempt Executor::attempt_afresh(const Job& job, const AttemptOptions& options,
                                 const std::vector<Job>& before) {
  dismiss(*job.target);
  for (const Job& earlier : before) attempt(earlier, {.explain = Explain::no});
  Attempt done = attempt(job, options);
  // The caller's case or target may not outlive this call.
  dismiss(*job.target);
  return done;
}

Attempt Executor::confirmed_attempt(const Job& job, const AttemptOptions& options) {
  Attempt first = attempt(job, options);
  if (!kernel_was_wrong(first) || job.target->open_error || first.findings.has(Kind::harness_error))
    return first;
  const std::vector<Job> history = history_;
  const AttemptOptions quietly = {.rejudge = options.rejudge,
                                  .explain = Explain::no,
                                  .repeats = options.repeats,
                                  .sampling = options.sampling,
                                  .extra_calls = options.extra_calls,
                                  .calls_to_find_variation = options.calls_to_find_variation,
                                  .wrong_output = output_beyond_budget(first)};
  const auto comes_and_goes = [&] {
    const Attempt again = attempt(job, quietly);
    // Other wrong bits may be a race that struck twice.
    return contradicts(first, again) || (again.record.output_digest != first.record.output_digest &&
                                         contradicts(first, attempt(job, quietly)));
  };
  if (first.verdict() != Verdict::flaky && !comes_and_goes()) {
    first.findings.add({Check::confirmation});
  } else if (std::ranges::count(job.instance.settings->expect, Verdict::flaky) > 0) {
    first.findings.add({Check::confirmation, Verdict::flaky});
  } else {
    first.findings.add(
        {Check::confirmation, Verdict::flaky, "", measure_flakiness(*this, job, history)});
  }
  return first;
}

void on_executors(int64_t count, const std::function<void(Executor&)>& work,
                  const std::function<void()>& stop) {
  MemoryGate memory(usable_memory());
  std::vector<std::future<void>> executors(count);
  for (std::future<void>& running : executors) {
    running = std::async(std::launch::async, [&] {
      Executor executor(memory);
      try {
        work(executor);
      } catch (const Interrupted&) {
        return;
      } catch (...) {
        stop();
        throw;
      }
    });
  }
  for (std::future<void>& running : executors) running.get();
}

}  // namespace ulpgate
