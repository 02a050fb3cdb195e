// Each planted cause is found and attributed.
#include "common/catch.h"
#include "common/project.h"

namespace ulpgate::test {
namespace {

const std::string hunt = "ulpgate hunt --backend faulty ";

std::string batched(const std::string& keys) {
  return matmul_case("m", keys + R"(, "batch_sizes": [1, 12])", R"("batch")");
}

void check_cause(const std::string& cases, const std::string& flags, const std::string& verdict,
                 const std::string& cause) {
  const Project project(cases);
  const Ran ran = project.run(hunt + flags);
  INFO(ran.output);
  CHECK(ran.status == 1);
  CHECK(ran.verdict("m") == verdict);
  CHECK(ran.of("m").depends_on == Words{cause});
  CHECK(project.shell(ran.of("m").repro).status == 1);
}

TEST_CASE("a failure is attributed to its cause, and its repro line fails again") {
  check_cause(matmul_case("m", planted("rare_input"), "1"), "--seeds 1500", "fail", "seed");
  check_cause(matmul_case("m", planted("rare_call"), "1"), "--seeds 200", "flaky", "call");
  check_cause(batched(planted("large_batch")), "--seeds 10", "fail", "batch size");
  check_cause(matmul_case("m", planted("two_threads")), "--seeds 10 --threads 1,2", "fail",
              "threads");
  check_cause(matmul_case("large", "", "20") + "," + matmul_case("m", planted("stale_buffer")),
              "--seeds 10", "flaky", "earlier cases");
}

TEST_CASE("a failure is attributed to the cache size of an emulated CPU", "[qemu][x86]") {
  check_cause(matmul_case("m", planted("small_cache"), "1"),
              "--seeds 3 --jobs 1 --cpu Haswell,EPYC-Rome", "fail", "cache size");
}

TEST_CASE("a hunt that finds nothing still bounds the rate, and reports batch invariance") {
  const Ran ran = Project(batched(R"("seeds": 1)")).run(hunt + "--seeds 100");
  CHECK(ran.status == 0);
  CHECK(ran.results.empty());
  CHECK_THAT(ran.output, says("0 of 100 trials failed: 0% (95% interval 0% to 3.7%)") &&
                             says("batch invariant: yes"));
}

TEST_CASE("batch invariance fails only a case that asks for it") {
  const Ran free = Project(batched(planted("batch_variant"))).shell(hunt + "--seeds 2");
  CHECK(free.status == 0);
  CHECK_THAT(free.output, says("batch invariant: no, y[0,"));
  const Project bound(batched(planted("batch_variant") + R"(, "batch_invariant": true)"));
  CHECK(bound.run(hunt + "--seeds 2").of("m").depends_on == Words{"batch size"});
  CHECK(bound.run("ulpgate run --backend faulty").count(Verdict::fail) == 2);
}

TEST_CASE("a hunt names a crash at a batch size that the case does not list") {
  const Project project(R"({"name": "m", "op": "add", "batch_sizes": 3,
      "inputs": {"a": {"shape": ["batch", 4]}, "b": {"shape": ["batch", 4]}}})");
  CHECK_THAT(project
                 .shell("MISBEHAVE=crash_at_batch_one ulpgate hunt --seeds 2 --backend " +
                        test_plugin("misbehaving"))
                 .output,
             says("no, it fails at batch size 1: the worker died of signal 11"));
}

TEST_CASE("generated failures of one kind are merged and shrunk") {
  const Project project;
  const std::string command =
      "ULPGATE_FAULT=tail_without_bias " + hunt + "--op matmul --dtype f32 --seeds 60";
  const Ran ran = project.run(command);
  INFO(ran.output);
  REQUIRE(ran.results.size() == 1);
  CHECK(ran.results[0].depends_on == Words{"a bias"});
  CHECK(ran.results[0].rate.value().failures > 5);
  CHECK_THAT(ran.output, says("a:f32[1] b:f32[1,1] bias:f32[1]"));
  for (const char* jobs : {" --jobs 1", " --jobs 8"})
    CHECK(project.run(command + jobs).results.at(0).repro == ran.results[0].repro);
  CHECK(project.shell(ran.results[0].repro).status == 1);
}

TEST_CASE("variants are grouped by their bits") {
  const Project project(matmul_case("m"));
  project.write("ulpgate.json", R"({"defaults": {"backend": "faulty"}, "variants": {
      "other": {"launcher": ["env", "ULPGATE_FAULT=batch_variant"]}, "coarse": {"environment": {"ULPGATE_FAULT": "triple_error"}},
      "lost": {"launcher": "no-such-program"}, "misspelt": {"environment": {"ONEDNN_MAX_CPU_ISA": "AVX3"}}}})");
  CHECK_THAT(project.shell("ulpgate run --threads 2,1").output, says("-t1 (identical bits)"));
  CHECK_THAT(project.shell("ulpgate run --variant default,coarse").output,
             says("-coarse: different, worse on 1"));
  CHECK_THAT(project.shell("ulpgate run --variant default,other").output,
             says("-other: different, ") && !says("worse"));
  CHECK(project.shell("ulpgate run --variant lost").status == 3);
  CHECK(project.shell("ulpgate run --variant misspelt --backend onednn").status == 3);
  CHECK(project.shell("ulpgate run --variant absent").status == 2);
}

TEST_CASE("an unknown CPU is bad input, and a missing emulator or ISA is not", "[qemu][x86]") {
  const Project project(matmul_case("m"));
  project.write("ulpgate.json", R"({"defaults": {"backend": "faulty"}})");
  CHECK(project.shell("ulpgate run --cpu NoSuchModel").status == 2);
  CHECK(
      project.shell("PATH=$(dirname \"$(command -v ulpgate)\") ulpgate run --cpu Haswell").status ==
      3);
  CHECK(project.shell("ulpgate run --cpu Haswell --isa avx512").status == 3);
}

}  // namespace
}  // namespace ulpgate::test
