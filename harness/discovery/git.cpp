#include "discovery/git.h"

#include <array>
#include <cstdio>

namespace ulpgate {

std::optional<std::string> git(const Path& folder, const Words& arguments) {
  const std::string command =
      "git -C " + shell_word(folder.string()) + " " + shell_line(arguments) + " 2> /dev/null";
  // NOLINTNEXTLINE(bugprone-command-processor): every word is quoted.
  FILE* pipe = popen(command.c_str(), "re");
  if (pipe == nullptr) return std::nullopt;
  std::string output;
  std::array<char, 4096> block{};
  while (const size_t size = std::fread(block.data(), 1, block.size(), pipe))
    output.append(block.data(), size);
  return pclose(pipe) == 0 ? std::optional(output) : std::nullopt;
}

std::string commit_of(const Path& folder, const std::string& revision) {
  const auto line =
      git(folder, {"rev-parse", "--verify", "--end-of-options", revision + "^{commit}"});
  return split(line.value_or(""), '\n').front();
}

}  // namespace ulpgate
