#include "support/interrupt.h"

#include <atomic>
#include <csignal>
#include <optional>

namespace ulpgate {
namespace {

std::atomic<int> caught{0};
thread_local std::optional<Deadline> thread_deadline;

}  // namespace

void catch_interrupts() {
  const auto note = [](int number) { caught = number; };
  for (const int signal : {SIGINT, SIGTERM}) std::signal(signal, note);
  // Under nohup, a run is meant to outlive its terminal.
  if (std::signal(SIGHUP, note) == SIG_IGN) std::signal(SIGHUP, SIG_IGN);
}

int interrupt_signal() { return caught; }

void throw_if_interrupted() {
  if (caught != 0 || (thread_deadline && in_seconds(0) > *thread_deadline)) throw Interrupted();
}

Deadline in_seconds(double seconds) {
  return std::chrono::steady_clock::now() + std::chrono::duration<double>(seconds);
}

TimeLimit::TimeLimit(Deadline deadline) : outer_(thread_deadline) {
  thread_deadline = std::min(deadline, outer_.value_or(deadline));
}

TimeLimit::~TimeLimit() { thread_deadline = outer_; }

}  // namespace ulpgate
