#include "worker/worker.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>

#include "architecture/architectures.h"
#include "support/interrupt.h"
#include "worker/child/session.h"
#include "worker/warm_python.h"

namespace ulpgate {
namespace {

std::string cause_of_death(int status) {
  if (WIFEXITED(status))
    return fmt::format("the worker exited with status {}", WEXITSTATUS(status));
  return fmt::format("the worker died of signal {} ({})", WTERMSIG(status),
                     strsignal(WTERMSIG(status)));
}

// A launcher may be QEMU too.
bool emulator_loads_masked_lanes(const Launch& launch) {
  return architecture_of_cpu(launch.variant.cpu).emulator.loads_masked_lanes &&
         std::ranges::any_of(command_for(launch), [](const Path& word) {
           return glob_match("qemu-*", word.filename());
         });
}

}  // namespace

Worker::Worker(const Launch& launch)
    : launch_(launch),
      loads_masked_lanes_(emulator_loads_masked_lanes(launch)),
      memory_file_(checked(memfd_create("ulpgate", MFD_CLOEXEC), "cannot create shared memory")),
      memory_(memory_file_.get()) {
  if (launch.in_process) {
    const Variant& variant = launch.variant;
    for (const std::string& entry : environment_for(variant)) {
      setenv(entry.substr(0, entry.find('=')).c_str(), entry.substr(entry.find('=') + 1).c_str(),
             1);
    }
    own_session_ = std::make_unique<Session>(memory_file_.get());
    handshake_ = own_session_->open(launch.plugin.string(),
                                    {sizeof(ulpgate_settings), variant.threads, launch.device,
                                     variant.isa.empty() ? nullptr : variant.isa.c_str()});
    return;
  }
  start();
}

void Worker::restart() {
  if (own_session_) return;
  stop();
  start();
  if (handshake_.status == ULPGATE_OK) return;
  stop();
  throw WorkerLost(handshake_.fact("message"), false);
}

void Worker::start() {
  {
    std::array<int, 2> ends{};
    checked(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()), "socketpair");
    socket_ = Descriptor(ends[0]);
    const Descriptor child_socket(ends[1]);
    checked(pipe2(ends.data(), O_CLOEXEC | O_NONBLOCK), "pipe");
    crash_pipe_ = Descriptor(ends[0]);
    const Descriptor child_crash_pipe(ends[1]);
    const Inherited descriptors = {child_socket.get(), memory_file_.get(), child_crash_pipe.get()};
    process_ = fork_from_warm_python(launch_, descriptors);
    if (process_ == 0)
      process_ = spawn(command_for(launch_), environment_for(launch_.variant), descriptors);
  }
  try {
    handshake_ = await_reply(launch_.seconds_to_start());
  } catch (...) {
    stop();
    throw;
  }
}

Worker::~Worker() { stop(); }

// A device's memory has no guard pages.
bool Worker::can_guard_inputs() const {
  return !loads_masked_lanes_ && handshake_.fact("memory") != "device";
}

Reply Worker::ask(const Request& request) {
  if (own_session_) return own_session_->answer(request);
  send(socket_.get(), request);
  return await_reply(launch_.timeout_seconds);
}

Reply Worker::await_reply(double seconds) {
  const Deadline deadline = in_seconds(seconds);
  const auto died = [&] {
    const int status = stop();
    throw_if_interrupted();
    std::string cause = cause_of_death(status);
    std::array<char, 512> words{};
    const ssize_t length = read(crash_pipe_.get(), words.data(), words.size());
    if (length > 0) cause.append(": ").append(words.data(), length);
    return WorkerLost(cause, false,
                      WIFEXITED(status) ? std::optional(WEXITSTATUS(status)) : std::nullopt);
  };
  const auto wait = [&] {
    pollfd readable = {socket_.get(), POLLIN, 0};
    while (poll(&readable, 1, interrupt_check_milliseconds) <= 0) {
      throw_if_interrupted();
      if (has_failed()) throw died();
      if (in_seconds(0) < deadline) continue;
      stop();
      throw WorkerLost(fmt::format("no answer within {} s, so the worker was killed", seconds),
                       true);
    }
  };
  Reply reply;
  if (!receive(socket_.get(), reply, wait)) throw died();
  return reply;
}

// A launcher's helper may hold the socket open after the worker has died. A launcher that ends well
// may just have left the worker running in the background.
bool Worker::has_failed() const {
  siginfo_t end = {};
  waitid(P_PID, process_, &end, WEXITED | WNOHANG | WNOWAIT);
  return end.si_pid != 0 && (end.si_code != CLD_EXITED || end.si_status != 0);
}

int Worker::stop() { return process_ == 0 ? 0 : kill_group(std::exchange(process_, 0)); }

}  // namespace ulpgate
