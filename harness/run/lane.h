#pragma once

#include <deque>
#include <optional>

#include "run/attempt.h"
#include "run/memory_gate.h"

namespace ulpgate {

// Runs jobs one after another, in a worker that it replaces as needed. For one thread.
class Lane {
 public:
  Lane(MemoryGate& memory, bool rejudge) : memory_(memory), rejudge_(rejudge) {}

  // A failure is confirmed in a fresh worker. Throws Interrupted.
  Result run(const Job& job);

 private:
  Attempt confirmed_attempt(const Job& job, const Problem& problem, Words& ran_before);
  Attempt attempt_in_worker(const Job& job, const Problem& problem, Explain explain);

  MemoryGate& memory_;
  bool rejudge_;
  const Target* target_ = nullptr;
  std::optional<Worker> worker_;
  std::deque<std::string> recent_ids_;  // in this worker
};

}  // namespace ulpgate
