#pragma once

#include <deque>
#include <optional>

#include "call/attempt.h"
#include "schedule/memory_gate.h"

namespace ulpgate {

// Runs jobs one after another, in workers that it replaces as needed. For one thread.
// Everything here throws Interrupted.
class Executor {
 public:
  explicit Executor(MemoryGate& memory) : memory_(memory) {}

  // One attempt, in whatever state earlier ones left the worker.
  Attempt attempt(const Job& job, AttemptOptions options);
  // The same in a fresh worker, after these jobs.
  Attempt attempt_afresh(const Job& job, const AttemptOptions& options,
                         const std::vector<Job>& before = {});
  // Ends the target's workers, as must be done before it goes or changes.
  void dismiss(const Target& target) { workers_.erase(&target); }
  // What the worker of the last wrong attempt had run before it, the latest last.
  const std::vector<Job>& history() const { return history_; }

  // A failure is confirmed in a fresh worker. If it passes there, `ran_before` is filled.
  Attempt confirmed_attempt(const Job& job, const AttemptOptions& options, Words& ran_before);

  // Where the rows of this instance first differ from those at another batch size: empty if they
  // do not, and nothing if they are not meant to be the same, or did not run.
  std::optional<std::string> batch_difference(const Job& job, int64_t other_batch);

 private:
  struct WorkerSet {
    std::optional<Worker> main;
    std::map<std::string, Worker> fallbacks;
    std::deque<Job> recent;
  };

  Attempt attempt_in_workers(const Job& job, const Problem& problem, const AttemptOptions& options);
  void require_batch_invariance(const Job& job, Attempt& done);

  MemoryGate& memory_;
  std::map<const Target*, WorkerSet> workers_;
  std::vector<Job> history_;
};

// Calls work(executor) on so many threads, and rethrows the first error once all have ended.
// `stop` is called on an error, and an interrupt just ends a thread.
void on_executors(int64_t count, const std::function<void(Executor&)>& work,
                  const std::function<void()>& stop);

}  // namespace ulpgate
