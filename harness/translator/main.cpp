// ulpgate-translator COMPILER ARGUMENT...: the compiler launcher of a CUDA_HOST plugin. It runs the
// command twice, to preprocess and to compile, and translates in between. So include paths,
// definitions, dependency files and a compiler cache work as they do for any C++.
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <fstream>
#include <iostream>
#include <sstream>

#include "translator/translate.h"
#include "translator/unsupported.h"

namespace ulpgate::translator {
namespace {

using Command = std::vector<std::string>;

// ulpgate_add_plugin includes each .cu file from one with this ending.
bool is_cuda(const std::string& word) { return word.ends_with(".cu.cpp"); }

// Removed when this ends.
struct TemporaryFile {
  std::string path;

  ~TemporaryFile() { unlink(path.c_str()); }

  std::string read() const {
    std::ostringstream text;
    text << std::ifstream(path).rdbuf();
    return text.str();
  }

  void write(const std::string& text) const {
    if (!(std::ofstream(path) << text << std::flush)) {
      throw std::runtime_error("cannot write " + path);
    }
  }
};

// Gives the exit status. The command's errors go to a file, if one is named.
int run(Command command, const std::string& errors = "") {
  std::vector<char*> words(command.size() + 1);
  std::ranges::transform(command, words.begin(), [](std::string& word) { return word.data(); });
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  if (!errors.empty()) {
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, errors.c_str(),
                                     O_WRONLY | O_CREAT | O_TRUNC, 0644);
  }
  pid_t child = 0;
  const int error = posix_spawnp(&child, words[0], &actions, nullptr, words.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) throw std::runtime_error("cannot run " + command[0] + ": " + strerror(error));
  int status = 0;
  return waitpid(child, &status, 0) == child && WIFEXITED(status) ? WEXITSTATUS(status) : 1;
}

Command preprocessing(Command command, const std::string& output) {
  std::ranges::replace(command, std::string("-c"), std::string("-E"));
  *(std::ranges::find(command, "-o") + 1) = output;
  return command;
}

// The first run has written the dependency file, and this one would empty it.
Command compiling(const Command& command, const std::string& input) {
  Command kept;
  for (size_t i = 0; i < command.size(); ++i) {
    if (command[i] == "-MT" || command[i] == "-MF") {
      ++i;
    } else if (command[i] != "-MD" && command[i] != "-MMD") {
      kept.push_back(is_cuda(command[i]) ? input : command[i]);
    }
  }
  return kept;
}

int compile(const Command& command) {
  const auto output_flag = std::ranges::find(command, "-o");
  if (std::ranges::none_of(command, is_cuda) || command.end() - output_flag < 2) {
    return run(command);
  }
  const TemporaryFile translated = {output_flag[1] + ".ii"};
  const TemporaryFile errors = {output_flag[1] + ".errors"};
  const int status = run(preprocessing(command, translated.path), errors.path);
  std::cerr << errors.read() << (status != 0 ? note_on_headers(errors.read()) : "");
  if (status != 0) return status;
  translated.write(translate(translated.read()));
  return run(compiling(command, translated.path));
}

}  // namespace
}  // namespace ulpgate::translator

int main(int argc, char** argv) {
  if (argc < 2) {
    std::cerr << "ulpgate-translator is started by ulpgate_add_plugin, not by hand\n";
    return 2;
  }
  try {
    return ulpgate::translator::compile({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    std::cerr << error.what() << "\n";
    return 1;
  }
}
