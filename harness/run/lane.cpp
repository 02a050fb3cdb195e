#include "run/lane.h"

#include <fmt/format.h>

#include <algorithm>

#include "run/conclude.h"
#include "worker/stage.h"

namespace ulpgate {
namespace {

constexpr size_t ids_remembered = 32;
// An idle worker keeps its last job's pages, which the memory gate does not count.
constexpr int64_t largest_kept_share = 64;

double in_gib(int64_t bytes) { return static_cast<double>(bytes) / (1 << 30); }

}  // namespace

Attempt Lane::attempt_in_worker(const Job& job, const Problem& problem, Explain explain) {
  if (target_ != job.target || !worker_) {
    recent_ids_.clear();
    target_ = job.target;
    try {
      worker_.emplace(target_->launch);
      if (worker_->greeting().status != 0)
        throw WorkerLost(worker_->greeting().fact("message"), false);
    } catch (const WorkerLost& lost) {
      worker_.reset();
      Attempt failed = {blank_record(job, problem),
                        {fmt::format("no new worker: {}", lost.what())}};
      failed.record.verdict = Verdict::crash;
      return failed;
    }
  }
  const int64_t needed = memory_needed(problem);
  Attempt done = attempt(*worker_, job, problem, {rejudge_, explain, memory_.total() - needed});
  if (is_wrong(done.record.verdict) || needed > memory_.total() / largest_kept_share)
    worker_.reset();
  return done;
}

Attempt Lane::confirmed_attempt(const Job& job, const Problem& problem, Words& ran_before) {
  if (const auto& reason = job.instance.settings->skip_reason)
    return {blank_record(job, problem), {*reason}};
  const int64_t needed = memory_needed(problem);
  if (needed > memory_.total()) {
    return {
        blank_record(job, problem),
        {fmt::format("too large for this machine's memory: it needs {:.1f} GiB", in_gib(needed))}};
  }
  // Libraries often copy every tensor to a layout of their own.
  const MemoryGate::Ticket ticket(memory_, 2 * needed);
  Attempt first = attempt_in_worker(job, problem, Explain::yes);
  if (is_wrong(first.record.verdict) && first.record.verdict != Verdict::flaky) {
    Words history(recent_ids_.begin(), recent_ids_.end());
    const Verdict again = attempt_in_worker(job, problem, Explain::no).record.verdict;
    // In the fresh worker, a flaky verdict means that its first call passed.
    if (again == Verdict::flaky || (!is_wrong(again) && again != Verdict::skip)) {
      first.record.verdict = Verdict::flaky;
      first.message.insert(first.message.begin(),
                           fmt::format("it failed{}, and passed in a fresh worker",
                                       history.empty() ? "" : " after " + history.back()));
      ran_before = std::move(history);
    }
  }
  if (first.record.verdict != Verdict::skip) recent_ids_.push_back(job.instance.id());
  if (recent_ids_.size() > ids_remembered) recent_ids_.pop_front();
  return first;
}

Result Lane::run(const Job& job) {
  Words ran_before;
  Result result = conclude(job, confirmed_attempt(job, problem_of(job.instance), ran_before));
  result.ran_before = std::move(ran_before);
  return result;
}

}  // namespace ulpgate
