#include "support/interrupt.h"

#include <atomic>
#include <csignal>

namespace ulpgate {
namespace {

std::atomic<int> caught{0};

}  // namespace

void catch_interrupts() {
  for (const int signal : {SIGINT, SIGTERM})
    std::signal(signal, [](int number) { caught = number; });
}

int interrupt_signal() { return caught; }

void throw_if_interrupted() {
  if (caught != 0) throw Interrupted();
}

}  // namespace ulpgate
