#pragma once

#include <exception>

namespace ulpgate {

struct Interrupted : std::exception {};

// From now on SIGINT and SIGTERM only set a flag, so that the results so far can be written.
void catch_interrupts();
// The signal that was caught, or 0.
int interrupt_signal();
void throw_if_interrupted();

}  // namespace ulpgate
