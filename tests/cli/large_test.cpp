#include "common/catch.h"
#include "common/project.h"

namespace ulpgate::test {
namespace {

TEST_CASE("only run samples a large product, and only run trusts a sampled pass") {
  const Project project(R"({"name": "m", "op": "matmul",
      "inputs": {"a": {"shape": [3700, 3700]}, "b": {"shape": [3700, 3700]}}})");
  const std::string run = "ulpgate run --backend onednn";
  const Ran first = project.run(run);
  CHECK(first.verdict("m") == "pass");
  CHECK(first.of("m").record.sampled);
  CHECK_THAT(first.output, says("sampled: 1"));
  REQUIRE(project.shell("ulpgate baseline accept results.json").status == 0);
  const Result reused = project.run(run).of("m");
  CHECK((reused.reused && reused.record.sampled));
  REQUIRE(project.shell("ulpgate baseline update --backend onednn").status == 0);
  const Result whole = project.run(run).of("m");
  CHECK((whole.reused && !whole.record.sampled));
  CHECK(whole.record.error.value().values == 3700 * 3700);
}

}  // namespace
}  // namespace ulpgate::test
