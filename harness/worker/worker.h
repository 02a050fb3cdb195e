// The harness's handle on a child process that has loaded one plugin.
#pragma once

#include <sys/types.h>

#include <memory>
#include <stdexcept>

#include "platform/variant.h"
#include "support/descriptor.h"
#include "support/files.h"
#include "worker/guarded.h"

namespace ulpgate {

class Session;

constexpr const char* emulator = "qemu-x86_64";

struct Launch {
  Path program;
  Path plugin;
  Variant variant;
  double timeout_seconds;  // for each request
  int device;
  bool in_process = false;  // for a debugger: there is no child, and so no timeout
};

// The worker died or hung, and is gone.
struct WorkerLost : std::runtime_error {
  WorkerLost(const std::string& message, bool hung) : runtime_error(message), timed_out(hung) {}
  bool timed_out;
};

// Every member that waits may throw WorkerLost or Interrupted. The process dies with the thread
// that started it.
class Worker {
 public:
  explicit Worker(const Launch& launch);
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker();

  // The facts of the machine and the plugin, or why the plugin did not open.
  const Reply& handshake() const { return handshake_; }
  GuardedSlots& memory() { return memory_; }

  Reply prepare(const WireProblem& problem);
  Reply execute();

 private:
  Reply await_reply(double seconds);
  int stop();

  double timeout_seconds_;
  Descriptor memory_file_;
  GuardedSlots memory_;
  Descriptor socket_;
  Descriptor crash_pipe_;
  pid_t process_ = 0;
  std::unique_ptr<Session> own_session_;
  Reply handshake_;
};

}  // namespace ulpgate
