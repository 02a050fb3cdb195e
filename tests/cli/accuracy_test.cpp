#include "common/catch.h"
#include "common/repository.h"

namespace ulpgate::test {
namespace {

std::string seeds(int count) {
  std::string list = "1";
  for (int seed = 2; seed <= count; ++seed) list += "," + std::to_string(seed);
  return R"("seeds": [)" + list + "]";
}

std::string rows_case(const std::string& op, int rows, int seed_count) {
  return fmt::format(
      R"({{"name": "{0}/{1}", "op": "{0}", {2}, "inputs": {{"x": {{"shape": [{1}, 256]}}{3}}}}})",
      op, rows, seeds(seed_count), op == "softmax" ? "" : R"(, "scale": {"shape": [256]})");
}

TEST_CASE("1,000 seeds of an equally accurate kernel give no regression") {
  const Repository project(matmul_case("tile", seeds(1000)) + "," +
                           matmul_case("row", seeds(1000), "1") + "," +
                           rows_case("softmax", 1, 1000) + "," + rows_case("layer_norm", 1, 1000) +
                           "," + rows_case("layer_norm", 8, 1000));
  project.must("ulpgate baseline update");
  project.set_library("backwards 1");
  const Ran ran = project.run("ulpgate run");
  CHECK(ran.count(Verdict::pass) == 5000);
  CHECK(std::ranges::count(ran.results, Change::drift, &Result::change) > 4000);
  project.must("ulpgate baseline accept results.json");
  project.set_library("");
  CHECK(project.run("ulpgate run").count(Verdict::pass) == 5000);
}

TEST_CASE("a loss that no single row can show is found in their pool") {
  const Repository project(rows_case("softmax", 1, 64));
  project.must("ulpgate baseline update");
  project.set_library("loss 4");
  CHECK(project.shell("ulpgate run --filter '*seed=?'").status == 0);
  const Ran ran = project.run("ulpgate run --artifacts kept");
  REQUIRE(ran.count(Verdict::regressed) > 16);
  const Result& one = *std::ranges::find(ran.results, Verdict::regressed, &Result::verdict);
  CHECK_THAT(one.message.at(0), says("pooled with the other instances"));
  CHECK(project.shell(one.repro).status == 1);
  CHECK(project.shell("ulpgate repro " + one.bundle).status == 1);
  CHECK(project.shell("ulpgate baseline accept results.json").status == 1);
  CHECK(project.shell("ulpgate run").status == 1);
}

TEST_CASE("a gain becomes the best") {
  const Repository project(matmul_case("m"));
  project.set_library("loss 3");
  project.must("ulpgate baseline update");
  project.set_library("");
  project.must("ulpgate baseline update");
  project.set_library("loss 3");
  CHECK(project.run("ulpgate run").verdict("m") == "regressed");
}

}  // namespace
}  // namespace ulpgate::test
