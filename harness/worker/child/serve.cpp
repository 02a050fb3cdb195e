#include "worker/child/serve.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <string_view>

namespace ulpgate {
namespace {

const Session* running = nullptr;

void say(std::string_view text) {
  [[maybe_unused]] const ssize_t written = write(crash_pipe_descriptor, text.data(), text.size());
}

// Names the buffer whose guard page was hit, then dies of the same signal.
void on_segmentation_fault(int signal, siginfo_t* info, void* /*context*/) {
  bool past_the_end = false;
  if (const char* name = running->name_near(info->si_addr, past_the_end)) {
    say(past_the_end ? "out of bounds, past the end of " : "out of bounds, before the start of ");
    say(name);
  }
  raise(signal);
}

void set_up_process(const Session& session) {
  end_with_the_harness();
  // Crashes are everyday results here, and what a kernel printed must be out before one.
  const rlimit no_core_files = {0, 0};
  setrlimit(RLIMIT_CORE, &no_core_files);
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  // The harness learns of a crash when the socket closes, so no child may keep it open.
  fcntl(socket_descriptor, F_SETFD, FD_CLOEXEC);
  pthread_atfork(nullptr, nullptr, [] { close(socket_descriptor); });
  running = &session;
  struct sigaction action = {};
  action.sa_sigaction = on_segmentation_fault;
  action.sa_flags = SA_SIGINFO | SA_RESETHAND | SA_NODEFER;
  sigaction(SIGSEGV, &action, nullptr);
}

}  // namespace

// However the harness ends, its end of the crash pipe is closed, and the system then signals the
// pipe's owner. That reaches a launcher and whatever a kernel has forked, even if this process
// hangs.
void end_with_the_harness() {
  fcntl(crash_pipe_descriptor, F_SETOWN, -getpgrp());
  fcntl(crash_pipe_descriptor, F_SETSIG, SIGKILL);
  fcntl(crash_pipe_descriptor, F_SETFL, O_NONBLOCK | O_ASYNC);
}

void serve(const PluginSource& plugin, int threads, const char* isa, int device) {
  Session session(memory_descriptor);
  set_up_process(session);
  const ulpgate_settings settings = {sizeof settings, threads, device,
                                     *isa != '\0' ? isa : nullptr};
  send(socket_descriptor, session.open(plugin, settings));
  for (Request request; receive(socket_descriptor, request);)
    send(socket_descriptor, session.answer(request));
  std::_Exit(0);
}

}  // namespace ulpgate
