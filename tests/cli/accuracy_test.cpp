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
  CHECK_THAT(project.must("ulpgate run --filter '*seed=?'"),
             says("with 1 independent error that may be chance"));
  project.must(
      "for i in $(seq 12); do ulpgate run --shard $i/12 --json kept.shards/$i.json || exit; done");
  CHECK(project.run("ulpgate report kept.shards").count(Verdict::regressed) > 16);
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

TEST_CASE("the best outlives a deleted kernel, and holds for a row of new machines") {
  const Repository project(matmul_case("m"));
  const std::string update = "ulpgate baseline update --platform p ";
  project.must(update);
  project.set_library("loss 1.6");
  project.must(update + "--threads 3");
  project.set_library("loss 2.4");
  CHECK(project.shell(update + "--threads 4").status == 1);
  project.set_library("deleted 1");
  project.write_cases(matmul_case("m") + "," + rows_case("softmax", 1, 1));
  project.must(update + "--accept-regressions");
  project.set_library("loss 3");
  CHECK(project.run("ulpgate run --platform p").verdict("m") == "regressed");
}

}  // namespace
}  // namespace ulpgate::test
