#include "worker/launch.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>

#include <csignal>
#include <cstring>

#include "architecture/architectures.h"
#include "support/descriptor.h"
#include "worker/protocol.h"

namespace ulpgate {
namespace {

std::vector<char*> pointers_to(Words& words) {
  std::vector<char*> pointers;
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  return pointers;
}

// A named variant may choose its own, and so compare two versions of a library.
std::string python_for(const Variant& variant) {
  const std::string key = "ULPGATE_PYTHON";
  if (variant.environment.contains(key)) return variant.environment.at(key);
  const char* chosen = std::getenv(key.c_str());
  return chosen != nullptr && *chosen != '\0' ? chosen : "python3";
}

Words emulator_for(const Launch& launch) {
  const std::string& model = launch.variant.cpu;
  if (model.empty()) return {};
  const Emulator& emulator = architecture_of_cpu(model).emulator;
  Words words = {emulator.program, "-cpu", emulator.cpu_option(model)};
  if (launch.is_foreign()) words.insert(words.end(), {"-L", launch.sysroot});
  return words;
}

}  // namespace

// OpenMP reads these as it is loaded, before a plugin could set them.
Words environment_for(const Variant& variant) {
  std::map<std::string, std::string> variables = variant.environment;
  variables.insert(
      {{"OMP_NUM_THREADS", std::to_string(variant.threads)}, {"OMP_DYNAMIC", "false"}});
  if (!variant.gpu.empty()) variables["ULPGATE_GPU_MODEL"] = variant.gpu;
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
  const Words arguments = {launch.plugin, std::to_string(variant.threads), variant.isa,
                           std::to_string(launch.device)};
  const Words emulation = emulator_for(launch);
  const Words python = {python_for(variant), "-u",
                        launch.program.parent_path() / "python/worker.py"};
  // "python3" may be a script, so only Python knows the file that the emulator must be given.
  const std::vector<Words> parts = is_python(launch.plugin)
                                       ? std::vector{python, arguments, emulation}
                                       : std::vector{emulation, Words{launch.program}, arguments};
  Words words = variant.launcher;
  for (const Words& part : parts) words.insert(words.end(), part.begin(), part.end());
  return words;
}

pid_t spawn(Words arguments, Words environment, const Inherited& descriptors) {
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

int kill_group(pid_t leader) {
  int status = 0;
  kill(-leader, SIGKILL);
  while (waitpid(leader, &status, 0) < 0 && errno == EINTR) {
  }
  return status;
}

}  // namespace ulpgate
