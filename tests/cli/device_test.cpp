// The harness's side of device memory.
#include <fmt/format.h>

#include "common/catch.h"
#include "common/project.h"

namespace ulpgate::test {
namespace {

const std::string on_far = " --backend " + test_plugin("far_memory");

std::string sum(const std::string& name, const std::string& fault, int size = 100,
                const std::string& keys = "") {
  return fmt::format(R"({{"name": "{0}", "op": "add", {3} "options": {{"far": {{"fault": "{1}"}}}},
                          "inputs": {{"a": {{"shape": [{2}]}}, "b": {{"shape": [{2}]}}}}}})",
                     name, fault, size, keys);
}

TEST_CASE("a device's buffers are poisoned and guarded, and its errors cost one result") {
  const Project project(
      join({sum("unwritten", "unwritten"), sum("overrun", "overrun"), sum("empty", "sticky", 0),
            sum("large", "", 1 << 20), sum("scratch", "scratch"), sum("sound", "")},
           ","));
  const Ran ran = project.run("ulpgate run --jobs 1" + on_far);
  CHECK_THAT(ran.message("unwritten"), says("1 of 100 values of y still holds the poison"));
  CHECK_THAT(ran.message("overrun"), says("past the end of y"));
  CHECK_THAT(ran.message("empty"), says("an illegal address"));
  CHECK_THAT(ran.message("scratch"), says("past the end of scratch buffer 1"));
  CHECK(ran.count(Verdict::fail) == 4);
  CHECK(ran.verdict("large") == "skip");
  CHECK(ran.verdict("sound") == "pass");
}

TEST_CASE("exact allocations let a sanitizer see a read that canaries would hide") {
  const Project project(join({sum("overread", "overread"), sum("unwritten", "unwritten"),
                              sum("empty", "", 0), sum("sound", "")},
                             ","));
  CHECK(project.run("ulpgate run" + on_far).verdict("overread") == "pass");
  const Ran ran = project.run("ULPGATE_EXACT_ALLOCATIONS=1 ulpgate run" + on_far);
  CHECK_THAT(ran.message("overread"), says("an invalid read"));
  CHECK_THAT(ran.message("unwritten"), says("still holds the poison"));
  CHECK(ran.count(Verdict::pass) == 2);
}

TEST_CASE("a GPU has one worker at a time, unless --jobs asks for more") {
  Words cases;
  for (int size = 1; size <= 100; ++size) cases.push_back(sum(std::to_string(size), "", size));
  const Project project(join(cases, ","));
  const auto company = [&](const std::string& command) {
    const Ran ran = project.shell("rm -f log; FAR_GPU=log ulpgate " + command + on_far);
    INFO(ran.output);
    CHECK(ran.status == 0);
    return project.read("log");
  };
  // Each of two variants is started for its fingerprint, and then for its jobs.
  CHECK(company("run --threads 1,2") == "alone\nalone\nalone\nalone\n");
  CHECK_THAT(company("hunt --seeds 1"), !says("beside another"));
  CHECK_THAT(company("audit --seeds 1"), !says("beside another"));
  CHECK_THAT(company("run --jobs 4"), says("beside another"));
}

TEST_CASE("workers take turns on a GPU that admits one process") {
  const Project project(sum("constant", "constant", 100, R"("tolerance": {"atol": 1e30},)"));
  // The first asks a fresh worker about an old result, and the second alternates between variants.
  for (const std::string command : {"run", "hunt --seeds 2 --threads 1,2"}) {
    const Ran ran = project.shell(
        fmt::format("rm -f log; FAR_GPU=log FAR_EXCLUSIVE=1 ulpgate {}{}", command, on_far));
    INFO(ran.output);
    CHECK(ran.status == 0);
    CHECK_THAT(project.read("log"), says("beside another"));
  }
}

TEST_CASE("a kernel learns that a case needs the same bits, and can say that its own may vary") {
  const Project project(join({sum("free", "varies"), sum("sound", ""),
                              sum("bound", "varies", 100, R"("deterministic": true,)")},
                             ","));
  const Ran ran = project.run("ulpgate run" + on_far);
  CHECK(ran.count(Verdict::pass) == 3);
  CHECK(ran.of("free").record.nondeterministic);
  CHECK_FALSE(ran.of("bound").record.nondeterministic);
  CHECK_FALSE(ran.of("sound").record.nondeterministic);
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
