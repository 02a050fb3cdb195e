#pragma once

#include <deque>

#include "call/attempt.h"
#include "schedule/memory_gate.h"

namespace ulpgate {

// Runs jobs one after another, in workers that it replaces as needed. For one thread.
// Everything here throws Interrupted.
class Executor {
 public:
  explicit Executor(MemoryGate& memory) : memory_(memory) {}

  // One attempt, in whatever state earlier ones left the worker.
  Attempt attempt(const Job& job, const AttemptOptions& options);
  // The same in a fresh worker, after these jobs.
  Attempt attempt_afresh(const Job& job, const AttemptOptions& options,
                         const std::vector<Job>& before = {});
  // An attempt whose failure, if it has one, was tried again in a fresh worker. If it is flaky, its
  // rate is measured.
  Attempt confirmed_attempt(const Job& job, const AttemptOptions& options);

  // Ends the target's workers, as must be done before it goes or changes.
  void dismiss(const Target& target) { workers_.erase(&target); }
  // What the worker of the last wrong attempt had run before it, the latest last.
  const std::vector<Job>& history() const { return history_; }

 private:
  struct WorkerSet {
    std::map<std::string, std::shared_ptr<Worker>> by_fallback;  // the target's own is under ""
    std::deque<Job> recent;
  };

  // Returns whether any was running. Each starts again when it is next needed.
  bool stop_gpu_workers();
  // Throws WorkerLost.
  void bring_up(std::shared_ptr<Worker>& worker, const Target& target,
                const KernelRequest& request);
  Attempt attempt_in_workers(const Job& job, const Problem& problem, const AttemptOptions& options);

  MemoryGate& memory_;
  std::map<const Target*, WorkerSet> workers_;
  std::vector<Job> history_;
};

// Calls work(executor) on so many threads, and rethrows the first error once all have ended.
// `stop` is called on an error, and an interrupt just ends a thread.
void on_executors(int64_t count, const std::function<void(Executor&)>& work,
                  const std::function<void()>& stop);

}  // namespace ulpgate
