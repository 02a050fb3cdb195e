// Searches for failures. Every trial counts: nothing is retried until it passes.
#pragma once

#include <atomic>
#include <chrono>

#include "schedule/schedule.h"

namespace ulpgate {

struct HuntOptions {
  RunOptions run;
  int64_t seeds;
  int64_t repeats;  // calls on each input
  double seconds;
  std::vector<int64_t> batch_sizes;  // in place of the listed ones
};

struct Hunted {
  Results results;  // one for each distinct finding
  Words summary;    // also of what did not fail
  int64_t trials = 0;
};

// Hands out numbers from 0 until the seeds or the seconds are used up.
class Countdown {
 public:
  explicit Countdown(const HuntOptions& options)
      : count_(options.seeds),
        deadline_(Clock::now() + std::chrono::duration<double>(options.seconds)) {}

  // The first is always given.
  std::optional<int64_t> next() {
    const int64_t number = next_++;
    return number < count_ && (number == 0 || !is_over()) ? std::optional(number) : std::nullopt;
  }
  bool is_over() const { return Clock::now() > deadline_; }
  void stop() { count_ = 0; }

 private:
  using Clock = std::chrono::steady_clock;

  std::atomic<int64_t> next_ = 0;
  std::atomic<int64_t> count_;
  std::chrono::time_point<Clock, std::chrono::duration<double>> deadline_;
};

// Over the plan's cases: seeds, repeats, batch sizes and variants.
Hunted hunt_cases(const Plan& plan, const HuntOptions& options);
// Over generated cases of these ops. Each finding is shrunk.
Hunted hunt_ops(const Words& ops, const std::vector<DType>& dtypes, const Targets& targets,
                const HuntOptions& options);

}  // namespace ulpgate
