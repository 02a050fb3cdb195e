// Ordinary CUDA files, run on the CPU.
#include <fmt/format.h>

#include "common/catch.h"
#include "common/project.h"

namespace ulpgate::test {
namespace {

Ran run_styles(const std::string& plugin) {
  return Project().run(fmt::format(
      "ulpgate run {} --backend {}",
      shell_word((source_folder() / "tests/cuda_files/cases.json").string()), test_plugin(plugin)));
}

Ran run_scenarios(const Words& names) {
  Words cases;
  for (const std::string& name : names) {
    cases.push_back(fmt::format(
        R"({{"name": "{0}", "op": "{0}", "formula": "y = x", "inputs": {{"x": {{"shape": [1]}}}}}})",
        name));
  }
  return Project(join(cases, ",")).run("ulpgate run --backend " + test_plugin("checks"));
}

TEST_CASE(
    "five kernels in public styles pass, and each fails without a barrier or a bounds check") {
  const std::map<std::string, Verdict> verdicts = {{"styles", Verdict::pass},
                                                   {"without_barrier", Verdict::fail},
                                                   {"without_bounds", Verdict::fail}};
  for (const auto& entry : verdicts) {
    const Ran ran = run_styles(entry.first);
    INFO(entry.first << "\n" << ran.output);
    CHECK(ran.count(entry.second) == 5);
  }
}

TEST_CASE("launches, shared memory, intrinsics and host calls do what CUDA documents") {
  const Words names = {"launches",
                       "launch_by_function",
                       "shared_declarations",
                       "shared_limits",
                       "host_calls",
                       "scalars",
                       "halves",
                       "votes",
                       "groups",
                       "atomics",
                       "punned_locals"};
  const Ran ran = run_scenarios(names);
  INFO(ran.output);
  CHECK(ran.count(Verdict::pass) == std::ssize(names));
}

TEST_CASE("a fault on the device is named") {
  const std::map<std::string, std::string> messages = {
      {"past_static",
       "in touch_static, thread (0, 0, 0) of block (0, 0, 0) reaches byte 256, past the end of the "
       "shared variable tile of faults.cu:7, which has 256 bytes"},
      {"before_static", "before the start of the shared variable tile"},
      {"past_dynamic", "byte 128, past the end of dynamic shared memory, which has 128 bytes"},
      {"no_dynamic", "dynamic shared memory, which has 0 bytes"},
      {"unwritten", "device code:20 does not hold"},
      {"too_much_dynamic", "touch_dynamic asks for 50000 dynamic bytes; a block has 48 KB"},
      {"too_much_together", "48000 static and 2000 dynamic bytes"},
      {"misaligned", "a multiple of 16 and has an address 8 bytes past one"},
      {"past_global", "global memory past the end of a buffer"},
      {"beyond_bounds", "exceed the 128 threads in bounded's __launch_bounds__"},
      {"trapped", "calls __trap"}};
  Words names;
  for (const auto& entry : messages) names.push_back(entry.first);
  const Ran ran = run_scenarios(names);
  for (const auto& entry : messages) {
    CHECK(ran.verdict(entry.first) == "fail");
    CHECK_THAT(ran.message(entry.first), says(entry.second));
  }
  CHECK_THAT(ran.message("misaligned"), says("faults.cu:3"));
}

}  // namespace
}  // namespace ulpgate::test
