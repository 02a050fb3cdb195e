#pragma once

#include <nlohmann/json.hpp>

#include "common/catch.h"
#include "common/project.h"

namespace ulpgate::test {

inline const Path small_cases = source_folder() / "tests/gpu/small_cases.json";
inline const Path attention_cases = source_folder() / "tests/gpu/attention_cases.json";

inline nlohmann::json read_cases(const Path& file) {
  return nlohmann::json::parse(read_file(file, 1 << 20), nullptr, true, true);
}

// Copies a case file into the project, with each case in all four types.
inline void add_in_all_types(const Project& project, const Path& file) {
  auto content = read_cases(file);
  for (auto& one : content["cases"]) one["dtypes"] = {"f64", "f32", "f16", "bf16"};
  project.write("cases/" + file.filename().string(), content.dump());
}

// Every result passed, or was skipped for one of these reasons.
inline void check_passes(const Ran& ran, const Words& reasons = {}) {
  INFO(ran.output);
  CHECK(ran.status == 0);
  for (const Result& result : ran.results) {
    if (result.verdict == Verdict::skip && contains(reasons, result.message.at(0))) continue;
    INFO(result.id << ": " << join(result.message, "\n"));
    CHECK(name_of(result.verdict) == "pass");
  }
}

}  // namespace ulpgate::test
