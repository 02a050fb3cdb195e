// Finds case files and loads them.
#pragma once

#include <optional>
#include <vector>

#include "cases/case.h"

namespace ulpgate {

constexpr int case_format = 1;
constexpr int64_t max_case_file_bytes = int64_t{64} << 20;

struct Suite {
  std::vector<Case> cases;
  Words baseline_files;          // of every case file, with cases or without
  std::vector<Path> paths = {};  // that it was loaded from
};

// The nearest folder named "cases" that is or holds this path.
std::optional<Path> enclosing_cases_folder(const Path& path);

// The path below that folder or, if there is none, the bare name.
std::string baseline_file_of(const Path& case_file);

// Files, and folders of them. Throws InputError with the errors of every bad case.
Suite load_suite(const std::vector<Path>& paths);

}  // namespace ulpgate
