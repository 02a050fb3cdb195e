// Keeps a long command from falling silent, which a CI service may take for a hang.
#pragma once

#include <condition_variable>
#include <thread>

namespace ulpgate {

// While it lives, a line on standard error says what is going on whenever nothing has been printed
// for ten seconds, or for ULPGATE_PROGRESS of them. Throws InputError.
class Progress {
 public:
  Progress();

 private:
  std::condition_variable_any stopped_;
  std::jthread thread_;
};

}  // namespace ulpgate
