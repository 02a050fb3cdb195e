// The harness's handle on a child process that has loaded one plugin.
#pragma once

#include <memory>
#include <stdexcept>

#include "support/descriptor.h"
#include "worker/guarded.h"
#include "worker/launch.h"

namespace ulpgate {

class Session;

// The worker died or hung, and is gone.
struct WorkerLost : std::runtime_error {
  WorkerLost(const std::string& message, bool hung, std::optional<int> status = {})
      : runtime_error(message), timed_out(hung), exit_status(status) {}
  bool timed_out;
  std::optional<int> exit_status;  // unless a signal ended it
};

// Every member that waits may throw WorkerLost or Interrupted. The process and its group die with
// this object, or with the harness.
class Worker {
 public:
  explicit Worker(const Launch& launch);
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker();

  // The facts of the machine and the plugin, or why the plugin did not open.
  const Reply& handshake() const { return handshake_; }
  const Path& plugin() const { return launch_.plugin; }
  GuardedSlots& memory() { return memory_; }
  // Whether a correct kernel can be trusted not to touch a guard page right after its input.
  bool can_guard_inputs() const;

  bool is_on_gpu() const { return handshake_.fact("device") == "gpu"; }

  Reply ask(const Request& request);

  // Whether there is a process, or the plugin is in this one.
  bool is_running() const { return process_ != 0 || own_session_; }
  // Ends the process, if there is one, and returns its status.
  int stop();
  // Starts another process on the same shared memory, which keeps its content.
  void restart();

 private:
  void start();
  Reply await_reply(double seconds);
  bool has_failed() const;

  Launch launch_;
  bool loads_masked_lanes_;
  Descriptor memory_file_;
  GuardedSlots memory_;
  Descriptor socket_;
  Descriptor crash_pipe_;
  pid_t process_ = 0;
  std::unique_ptr<Session> own_session_;
  Reply handshake_;
};

}  // namespace ulpgate
