#include "common/project.h"

#include <fmt/format.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <cstdio>

#include "architecture/architectures.h"

namespace ulpgate::test {

namespace fs = std::filesystem;

Path source_folder() { return ULPGATE_SOURCE_DIR; }
Path build_folder() { return ULPGATE_BUILD_DIR; }

std::string test_plugin(const std::string& name) {
  return shell_word((build_folder() / "tests/plugins" / (name + ".so")).string());
}

std::string lowest_isa() { return own_architecture().isas.front().name; }
std::string emulated_cpu() { return own_architecture().name == "aarch64" ? "a64fx" : "Haswell"; }

const Result& Ran::of(const std::string& name) const {
  const auto named = [&](const Result& result) {
    return result.case_name == name || result.id == name;
  };
  if (std::ranges::count_if(results, named) != 1) {
    throw std::runtime_error("there is not just one result for " + name + " in:\n" + output);
  }
  return *std::ranges::find_if(results, named);
}

int64_t Ran::count(Verdict verdict) const {
  return std::ranges::count(results, verdict, &Result::verdict);
}

Project::Project() {
  std::string pattern = fs::temp_directory_path() / "ulpgate test XXXXXX";
  if (mkdtemp(pattern.data()) == nullptr) throw std::runtime_error("no temporary folder");
  folder_ = pattern;
}

Project::~Project() {
  std::error_code ignored;
  fs::remove_all(folder_, ignored);
}

void Project::write(const std::string& file, const std::string& content) const {
  write_file(path(file), content);
}

void Project::write_cases(const std::string& cases, const std::string& file) const {
  write(file, "{\"format\": 1, \"cases\": [\n" + cases + "\n]}\n");
}

std::string Project::read(const std::string& file) const { return read_file(path(file), 1 << 30); }

Ran Project::shell(const std::string& command) const {
  const std::string script = fmt::format(
      "cd {} && PATH={}:$PATH && unset GITHUB_ACTIONS && {{ {}\n}} 2>&1",
      shell_word(folder_.string()), shell_word((build_folder() / "bin").string()), command);
  // NOLINTNEXTLINE(bugprone-command-processor): tests type commands as users do.
  FILE* pipe = popen(("exec bash -c " + shell_word(script)).c_str(), "r");
  std::string output;
  std::array<char, 4096> block{};
  while (const size_t size = fread(block.data(), 1, block.size(), pipe)) {
    output.append(block.data(), size);
  }
  const int status = pclose(pipe);
  return {WIFEXITED(status) ? WEXITSTATUS(status) : -1, output};
}

Ran Project::run(const std::string& command) const {
  fs::remove(path("results.json"));
  Ran ran = shell(command + " --json results.json");
  if (has("results.json")) ran.results = read_results(path("results.json")).results.unpacked();
  return ran;
}

std::string matmul_case(const std::string& name, const std::string& keys, const std::string& rows) {
  return fmt::format(
      R"({{"name": "{}", "op": "matmul", {}{}"inputs": {{"a": {{"shape": [{}, 64]}}, "b": {{"shape": [64, 24]}}}}}})",
      name, keys, keys.empty() ? "" : ", ", rows);
}

std::string planted(const std::string& fault) {
  return fmt::format(R"("options": {{"faulty": {{"fault": "{}"}}}})", fault);
}

}  // namespace ulpgate::test
