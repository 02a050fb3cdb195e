// The harness's side of device memory.
#include <fmt/format.h>

#include "common/catch.h"
#include "common/project.h"

namespace ulpgate::test {
namespace {

std::string sum(const std::string& name, const std::string& fault, int size = 100) {
  return fmt::format(R"({{"name": "{0}", "op": "add", "options": {{"far": {{"fault": "{1}"}}}},
                          "inputs": {{"a": {{"shape": [{2}]}}, "b": {{"shape": [{2}]}}}}}})",
                     name, fault, size);
}

TEST_CASE("a device's buffers are poisoned and guarded, and its errors cost one result") {
  const Project project(
      join({sum("unwritten", "unwritten"), sum("overrun", "overrun"), sum("empty", "sticky", 0),
            sum("large", "", 1 << 20), sum("sound", "")},
           ","));
  const Ran ran = project.run("ulpgate run --jobs 1 --backend " + test_plugin("far_memory"));
  CHECK_THAT(ran.message("unwritten"), says("1 of 100 values of y still holds the poison"));
  CHECK_THAT(ran.message("overrun"), says("past the end of y"));
  CHECK_THAT(ran.message("empty"), says("an illegal address"));
  CHECK(ran.count(Verdict::fail) == 3);
  CHECK(ran.verdict("large") == "skip");
  CHECK(ran.verdict("sound") == "pass");
}

TEST_CASE("emulated results are never stored as a GPU's") {
  const Project project(matmul_case("m"));
  project.run("ulpgate run --backend faulty");
  const std::string accept =
      R"(sed -i 's/"arch":/"emulated":"x",&/' results.json; ulpgate baseline accept results.json)";
  CHECK_THAT(project.shell(accept + " --platform cuda-sm90").output, says("it was emulated"));
  CHECK_FALSE(project.has("baselines/cuda-sm90"));
}

}  // namespace
}  // namespace ulpgate::test
