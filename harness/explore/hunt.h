// Searches for failures. Every trial counts: nothing is retried until it passes.
#pragma once

#include <atomic>

#include "schedule/schedule.h"
#include "support/interrupt.h"

namespace ulpgate {

struct HuntOptions {
  RunOptions run;  // its `keep` gets each failure when it is first seen, before it has a cause
  int64_t seeds;
  int64_t repeats;  // calls on each input
  double seconds;
  std::vector<int64_t> batch_sizes;  // in place of the listed ones
  // Called, on any thread, as the search for a finding's cause begins.
  std::function<void(const Job&)> on_explaining = [](const Job&) {};
};

// What was tried of one case at one type and batch size, or of one op, on one platform.
struct HuntRow {
  std::string name;
  std::string platform;
  Rate rate = {};
  std::optional<int64_t> unsupported = {};  // of generated cases
  std::optional<Findings> skipped = {};     // why it never ran
  int64_t inconclusive = 0;
  // On the last row of a case and type. It holds no finding if the time ran out.
  std::optional<Findings> batch_invariance = {};
};

struct Hunted {
  Results results;  // one for each distinct finding
  std::vector<HuntRow> rows;
};

// Hands out numbers from 0 until the seeds or the seconds are used up.
class Countdown {
 public:
  explicit Countdown(const HuntOptions& options)
      : count_(options.seeds), seconds_(options.seconds), deadline_(in_seconds(seconds_)) {}

  // The first is always given.
  std::optional<int64_t> next() {
    const int64_t number = next_++;
    return number < count_ && (number == 0 || !is_over()) ? std::optional(number) : std::nullopt;
  }
  bool is_over() const { return in_seconds(0) > deadline_; }
  void stop() { count_ = 0; }

  // The first round may have overrun, and explaining is timed from the search's end.
  void end_search() { deadline_ = in_seconds(0); }
  // For one finding: two minutes, and for all of them as long as the search was given.
  Deadline explaining_deadline() const {
    return std::min(in_seconds(120),
                    deadline_ + std::chrono::duration<double>(std::max(seconds_, 5.0)));
  }

 private:
  std::atomic<int64_t> next_ = 0;
  std::atomic<int64_t> count_;
  double seconds_;
  Deadline deadline_;
};

// Hands a failure to `keep` as it is, with no bundle.
void keep_sighting(const Job& job, const Attempt& attempt, Publishing publishing);
// With its evidence. It is not kept a second time.
Result publish_finding(Result result, const Job& job, const Attempt& attempt,
                       Publishing publishing);

// Over the plan's cases: seeds, repeats, batch sizes and variants.
Hunted hunt_cases(const Plan& plan, const HuntOptions& options);
// Over generated cases of these ops. Each finding is shrunk.
Hunted hunt_ops(const Words& ops, const std::vector<DType>& dtypes, const Targets& targets,
                const HuntOptions& options);

}  // namespace ulpgate
