// A user's project in a temporary folder, for tests that call the program as a user would.
#pragma once

#include "results/file.h"

namespace ulpgate::test {

Path source_folder();
Path build_folder();
// One of tests/plugins, as a shell word.
std::string test_plugin(const std::string& name);
// Of this architecture. Every CPU has the ISA, and the emulated CPU has masked loads.
std::string lowest_isa();
std::string emulated_cpu();

struct Ran {
  int status;
  std::string output;  // standard output and error together
  std::vector<Result> results = {};

  // The only result of this case, or with this id.
  const Result& of(const std::string& name) const;
  std::string verdict(const std::string& name) const { return name_of(of(name).verdict); }
  std::string change(const std::string& name) const { return name_of(of(name).change); }
  std::string message(const std::string& name) const { return join(of(name).message, "\n"); }
  int64_t count(Verdict verdict) const;
};

class Project {
 public:
  Project();
  // With these cases, separated by commas, in cases/main.json.
  explicit Project(const std::string& cases) : Project() { write_cases(cases); }
  Project(const Project&) = delete;
  Project& operator=(const Project&) = delete;
  ~Project();

  Path path(const std::string& file) const { return folder_ / file; }
  void write(const std::string& file, const std::string& content) const;
  void write_cases(const std::string& cases, const std::string& file = "cases/main.json") const;
  std::string read(const std::string& file) const;
  bool has(const std::string& file) const { return exists(path(file)); }

  // In the project's folder, with ulpgate on PATH.
  Ran shell(const std::string& command) const;
  // The same for a command that takes --json, with its results.
  Ran run(const std::string& command) const;

 private:
  Path folder_;
};

// A matmul of [rows, 64] by [64, 24], with more keys if they are given.
std::string matmul_case(const std::string& name, const std::string& keys = "",
                        const std::string& rows = "8");
// The key that plants a fault in the faulty back end.
std::string planted(const std::string& fault);

}  // namespace ulpgate::test
