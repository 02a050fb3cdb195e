#pragma once

#include <chrono>
#include <exception>
#include <optional>

namespace ulpgate {

struct Interrupted : std::exception {};

// From now on SIGINT, SIGTERM and SIGHUP only set a flag, so that the results so far can be
// written.
void catch_interrupts();
// The signal that was caught, or 0.
int interrupt_signal();
// After a signal, or past this thread's time limit.
void throw_if_interrupted();

using Deadline = std::chrono::time_point<std::chrono::steady_clock, std::chrono::duration<double>>;

Deadline in_seconds(double seconds);

// While it lives, this thread's work is interrupted at the deadline, or at an outer limit's.
class TimeLimit {
 public:
  explicit TimeLimit(Deadline deadline);
  TimeLimit(const TimeLimit&) = delete;
  TimeLimit& operator=(const TimeLimit&) = delete;
  ~TimeLimit();

 private:
  std::optional<Deadline> outer_;
};

}  // namespace ulpgate
