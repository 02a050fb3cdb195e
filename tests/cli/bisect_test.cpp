#include "common/catch.h"
#include "common/repository.h"

namespace ulpgate::test {
namespace {

// Twelve commits, of which the seventh brings the fault. Three before it cannot be tested.
void add_history(const Repository& project, const std::string& fault) {
  for (int i = 1; i <= 12; ++i) {
    project.set_library(i == 2 ? "deleted 1" : i == 5 ? "broken 1" : i >= 7 ? fault : "");
    if (i == 3) project.must("mv evolving.so kept.so && echo text > evolving.so");
    if (i == 4) project.must("mv kept.so evolving.so");
    project.commit("commit " + std::to_string(i));
  }
}

std::string first_bad_commit(const Repository& project, const std::string& line) {
  return project
      .shell("{ git bisect start main main~12; git bisect run " + line +
             " --bisect; } > kept.log 2>&1; git log -1 --format=%s refs/bisect/bad; "
             "git bisect reset > kept.log 2>&1")
      .output;
}

TEST_CASE("a race on 2% of calls is flaky with its rate, and is bisected to its commit") {
  const Repository project(matmul_case("m"));
  add_history(project, "race 0.02");
  int found = 0;
  for (int i = 0; i < 20; ++i) {
    const Ran ran = project.run("ulpgate run --repeats 2000");
    INFO(ran.output);
    // Once in some thousand runs it strikes the first call of two workers, with the same bits.
    if (ran.verdict("m") != "flaky") continue;
    CHECK_THAT(ran.output, says("calls failed") && !says("indexing"));
    CHECK(ran.of("m").rate.value().interval().first < 0.1);
    found += first_bad_commit(project, ran.of("m").repro) == "commit 7\n" ? 1 : 0;
  }
  CHECK(found >= 19);
}

TEST_CASE("a loss of accuracy is bisected from its results, whatever each commit's baseline is") {
  const Repository project(matmul_case("m"));
  project.must("ulpgate baseline update");
  add_history(project, "loss 3");
  REQUIRE(project.run("ulpgate run").verdict("m") == "regressed");
  const std::string commit =
      read_results(project.path("results.json")).platforms.begin()->second.commit;
  CHECK(commit + "\n" == project.must("git rev-parse HEAD"));
  CHECK(first_bad_commit(project, "ulpgate repro results.json") == "commit 7\n");
  for (const char* untestable : {"main~10", "main~9", "main~7"}) {
    CAPTURE(untestable);
    project.must(std::string("git checkout -q ") + untestable);
    CHECK(project.shell("ulpgate repro results.json --bisect").status == 125);
  }
  CHECK(project.shell("ulpgate run --bisect").status == 125);
  project.must("git checkout -q main");
  CHECK_THAT(project.shell("ulpgate shrink results.json").output,
             says("a regressed result cannot be shrunk"));
}

TEST_CASE("--repeats finds a rare failure that the shortcut would miss") {
  const Project project(matmul_case("m"));
  project.shell("ulpgate baseline update --backend faulty");
  const std::string run = "ULPGATE_FAULT=rare_call ulpgate run --backend faulty --repeats ";
  CHECK(project.run(run + "40").of("m").reused);
  CHECK(project.run(run + "49").verdict("m") == "flaky");
}

TEST_CASE("repro takes a folder of bundles or of results") {
  const Project project(matmul_case("a", planted("overrun")) + "," +
                        matmul_case("b", planted("error")));
  project.shell("ulpgate run --backend faulty --artifacts bundles --json shards/1.json");
  CHECK(project.run("ulpgate repro bundles").count(Verdict::fail) == 2);
  CHECK(project.run("ulpgate repro shards").count(Verdict::fail) == 2);
}

TEST_CASE("a plugin that names no ISA runs under a lower one") {
  const Repository project(matmul_case("m"));
  CHECK_THAT(project.run("ulpgate run --isa " + lowest_isa()).of("m").platform,
             says("64-" + lowest_isa()));
}

}  // namespace
}  // namespace ulpgate::test
