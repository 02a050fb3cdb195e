// How a worker's process is started.
#pragma once

#include <sys/types.h>

#include <algorithm>
#include <array>

#include "platform/fingerprint.h"
#include "platform/variant.h"

namespace ulpgate {

constexpr int interrupt_check_milliseconds = 50;

struct Launch {
  Path program;
  Path plugin;
  Variant variant;
  double timeout_seconds;  // for each request
  int device;
  bool in_process = false;  // for a debugger: there is no child, and so no timeout
  Path sysroot = {};        // the libraries of another architecture

  bool is_foreign() const { return !sysroot.empty(); }

  // Loading a large library from a cold disk is not the kernel's fault.
  double seconds_to_start() const { return std::max(timeout_seconds, 30.0); }
};

Words command_for(const Launch& launch);
Words environment_for(const Variant& variant);

// They become the child's descriptors from socket_descriptor on.
using Inherited = std::array<int, 3>;

// The child gets a process group of its own, so that Ctrl-C reaches only the harness. Throws
// Unavailable.
pid_t spawn(Words arguments, Words environment, const Inherited& descriptors);
// Returns the leader's status.
int kill_group(pid_t leader);

}  // namespace ulpgate
