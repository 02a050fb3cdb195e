// CUDA programs that check themselves. Each SCENARIO is an op of this plugin, which runs it and
// then copies x to y.
#pragma once

#include <map>
#include <stdexcept>
#include <string>

inline std::map<std::string, void (*)()> scenarios;

static __device__ int first_failed_line;

// For device code.
#define EXPECT(...) atomicCAS(&first_failed_line, 0, (__VA_ARGS__) ? 0 : __LINE__)
// For host code.
#define REQUIRE(...) require((__VA_ARGS__), __FILE__, __LINE__)

inline void require(bool holds, const std::string& file, int line) {
  if (!holds) throw std::runtime_error(file + ":" + std::to_string(line) + " does not hold");
}

template <void (*Scenario)()>
static void run_scenario() {
  int line = 0;
  cudaMemcpyToSymbol(first_failed_line, &line, sizeof line);
  Scenario();
  cudaMemcpyFromSymbol(&line, first_failed_line, sizeof line);
  require(line == 0, "device code", line);
}

#define SCENARIO(name)                                                              \
  static void name();                                                               \
  const bool name##_is_known = scenarios.emplace(#name, run_scenario<name>).second; \
  static void name()
