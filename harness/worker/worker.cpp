#include "worker/worker.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>

#include "support/interrupt.h"
#include "worker/child/session.h"

namespace ulpgate {
namespace {

// Loading a large library from a cold disk is not the kernel's fault.
constexpr double shortest_start_timeout = 30;
constexpr int interrupt_check_milliseconds = 50;

std::vector<char*> pointers_to(Words& words) {
  std::vector<char*> pointers;
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  return pointers;
}

// OpenMP reads these as it is loaded, before a plugin could set them.
Words environment_for(const Variant& variant) {
  std::map<std::string, std::string> variables = variant.environment;
  variables.insert(
      {{"OMP_NUM_THREADS", std::to_string(variant.threads)}, {"OMP_DYNAMIC", "false"}});
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const char* equals = std::strchr(*entry, '=');
    if (equals != nullptr) variables.emplace(std::string(*entry, equals - *entry), equals + 1);
  }
  // Idle threads that spin would take the cores from the reference.
  variables.emplace("OMP_WAIT_POLICY", "passive");
  Words environment;
  for (const auto& [name, value] : variables)
    environment.push_back(fmt::format("{}={}", name, value));
  return environment;
}

Words command_for(const Launch& launch) {
  const Variant& variant = launch.variant;
  Words words = variant.launcher;
  // QEMU would otherwise warn of each feature of the model that it does not emulate.
  if (!variant.cpu.empty())
    words.insert(words.end(), {emulator, "-cpu", variant.cpu + ",check=off"});
  words.insert(words.end(), {launch.program, launch.plugin, std::to_string(variant.threads),
                             variant.isa, std::to_string(launch.device)});
  return words;
}

// The child gets the descriptors from socket_descriptor on, and a process group of its own, so
// that Ctrl-C reaches only the harness.
pid_t spawn(Words arguments, Words environment, const std::array<int, 3>& descriptors) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
  std::vector<Descriptor> copies;  // above the numbers that they are about to take
  for (const int descriptor : descriptors) {
    const int number = socket_descriptor + static_cast<int>(copies.size());
    copies.emplace_back(fcntl(descriptor, F_DUPFD_CLOEXEC, crash_pipe_descriptor + 1));
    posix_spawn_file_actions_adddup2(&actions, copies.back().get(), number);
  }
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
  pid_t process = 0;
  const int error = posix_spawnp(&process, arguments.front().c_str(), &actions, &attributes,
                                 pointers_to(arguments).data(), pointers_to(environment).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) {
    throw Unavailable(
        fmt::format("cannot start {}: {}", printable(arguments.front()), std::strerror(error)));
  }
  return process;
}

std::string cause_of_death(int status) {
  if (WIFEXITED(status))
    return fmt::format("the worker exited with status {}", WEXITSTATUS(status));
  return fmt::format("the worker died of signal {} ({})", WTERMSIG(status),
                     strsignal(WTERMSIG(status)));
}

}  // namespace

Worker::Worker(const Launch& launch)
    : launch_(launch),
      under_qemu_(std::ranges::any_of(
          command_for(launch),
          [](const Path& word) { return glob_match("qemu-*", word.filename()); })),
      memory_file_(checked(memfd_create("ulpgate", MFD_CLOEXEC), "cannot create shared memory")),
      memory_(memory_file_.get()) {
  if (launch.in_process) {
    const Variant& variant = launch.variant;
    for (const std::string& entry : environment_for(variant)) {
      setenv(entry.substr(0, entry.find('=')).c_str(), entry.substr(entry.find('=') + 1).c_str(),
             1);
    }
    own_session_ = std::make_unique<Session>(memory_file_.get());
    handshake_ =
        own_session_->open(launch.plugin, {sizeof(ulpgate_settings), variant.threads, launch.device,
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
    process_ = spawn(command_for(launch_), environment_for(launch_.variant),
                     {child_socket.get(), memory_file_.get(), child_crash_pipe.get()});
  }
  try {
    handshake_ = await_reply(std::max(launch_.timeout_seconds, shortest_start_timeout));
  } catch (...) {
    stop();
    throw;
  }
}

Worker::~Worker() { stop(); }

// A device's memory has no guard pages. QEMU 7.2 loads the lanes that a masked load leaves out.
bool Worker::can_guard_inputs() const {
  return !under_qemu_ && handshake_.fact("memory") != "device";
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

int Worker::stop() {
  int status = 0;
  if (process_ == 0) return status;
  kill(-process_, SIGKILL);
  while (waitpid(process_, &status, 0) < 0 && errno == EINTR) {
  }
  process_ = 0;
  return status;
}

}  // namespace ulpgate
