// Each planted fault gets its verdict and its cause, and the run goes on.
#include <array>

#include "common/catch.h"
#include "common/project.h"

namespace ulpgate::test {
namespace {

struct Planted {
  std::string fault;
  std::string verdict;
  std::string cause;
};

TEST_CASE("planted faults") {
  const std::vector<Planted> faults = {
      {"crash", "crash", "Segmentation fault"},
      {"error", "fail", "a planted error"},
      {"overrun", "fail", "past the end of y"},
      {"underrun", "fail", "before the start of y"},
      {"scratch_overrun", "fail", "past the end of scratch buffer 1"},
      {"read_past_input", "crash", "past the end of a"},
      {"overwritten_input", "fail", "the input a was overwritten"},
      {"unwritten_tail", "fail", "64 of 192 values of y still hold the poison"},
      {"read_output", "fail", "computed from unwritten memory"},
      {"tf32_inputs", "fail", R"(if TF32 is intended, set "arithmetic": {"inputs": "tf32"})"},
      {"bf16_inputs", "fail", "the exact probe passes"},
      {"repeated_term", "fail", "this is indexing, not precision"},
      {"first_call_only", "flaky", "the first call passed"}};
  std::string cases;
  for (const Planted& each : faults) cases += matmul_case(each.fault, planted(each.fault)) + ",";
  const Project project(cases + matmul_case("sound"));
  const Ran ran = project.run("ulpgate run --backend faulty --jobs 1");
  CHECK(ran.status == 1);
  CHECK(ran.verdict("sound") == "pass");
  for (const Planted& each : faults) {
    CAPTURE(each.fault);
    CHECK(ran.verdict(each.fault) == each.verdict);
    CHECK_THAT(ran.message(each.fault), says(each.cause));
    CHECK_THAT(ran.output, says("repro  " + ran.of(each.fault).repro));
    CHECK(project.run(ran.of(each.fault).repro).verdict(each.fault) == each.verdict);
  }
}

TEST_CASE("a hang is a timeout") {
  const Project project(matmul_case("hangs", planted("hang")) + "," + matmul_case("sound"));
  const Ran ran = project.run("ulpgate run --backend faulty --jobs 1 --timeout 1");
  CHECK(ran.verdict("hangs") == "timeout");
  CHECK(ran.verdict("sound") == "pass");
}

TEST_CASE("declared TF32 passes") {
  const Project project(
      matmul_case("tf32", planted("tf32_inputs") + R"(, "arithmetic": {"inputs": "tf32"})"));
  CHECK(project.run("ulpgate run --backend faulty").verdict("tf32") == "pass");
}

TEST_CASE("the message names the declaration that would pass, and it does") {
  const std::string attention = R"({"name": "m", "op": "attention", "dtypes": "f16", KEYS,
      "inputs": {"q": {"shape": [1, 2, 16, 32]}, "k": {"shape": [1, 2, 64, 32]}, "v": {"shape": [1, 2, 64, 32]}}})";
  const std::string long_sum = R"({"name": "m", "op": "matmul", KEYS,
      "inputs": {"a": {"shape": [4, 8192], "fill": {"uniform": [0, 1]}}, "b": {"shape": [8192, 16], "fill": {"uniform": [0, 1]}}}})";
  const std::vector<std::array<std::string, 3>> rows = {
      {attention, "bf16_probabilities",
       R"("arithmetic": {"may_round": {"probabilities": "bf16"}})"},
      {long_sum, "truncating_accumulator", R"("arithmetic": {"truncating_block": 8})"},
      {matmul_case("m", "KEYS"), "bf16_inputs", R"("arithmetic": {"inputs": "bf16"})"}};
  for (const auto& row : rows) {
    const auto run_with = [&](const std::string& keys) {
      return Project(std::string(row[0]).replace(row[0].find("KEYS"), 4, keys))
          .run("ulpgate run --backend faulty");
    };
    CHECK_THAT(run_with(planted(row[1])).message("m"), says(row[2]));
    CHECK(run_with(planted(row[1]) + "," + row[2]).verdict("m") == "pass");
  }
}

TEST_CASE("a bias gradient that is summed in bf16 is not called indexing") {
  const Project project(
      R"({"name": "m", "op": "add_grad", "dtypes": "bf16", )" + planted("bf16_partial_sums") +
      R"(, "inputs": {"a": {"shape": [4096, 8]}, "b": {"shape": [8]}, "dy": {"shape": [4096, 8]}}})");
  const Ran ran = project.run("ulpgate run --backend faulty");
  CHECK(ran.verdict("m") == "fail");
  CHECK_THAT(ran.message("m"), says("a narrow accumulator") && !says("indexing"));
}

TEST_CASE("the hostile cases provoke the faults that they are for") {
  const std::vector<std::pair<std::string, std::string>> provoked = {
      {"epsilon_outside", "hostile/small-variance"},
      {"naive_variance", "hostile/large-mean"},
      {"unshifted_exp", "hostile/large-logits"},
      {"clipped_tails", "hostile/gelu-tails"},
      {"stagnating_sum", "hostile/stagnating-sum"},
      {"dropped_tail", "hostile/softmax-tails:f32:batch=17:seed=1"},
      {"masked_block", "hostile/masked-rows"},
      {"masked_row", "hostile/masked-rows"},
      {"swallowed_nan", "special/max-pool-of-nan"}};
  for (const auto& [fault, name] : provoked) {
    const std::string command =
        join({"ulpgate run --backend faulty --filter", name,
              shell_word((source_folder() / "cases/hostile.json").string())},
             " ");
    CHECK(Project().run(command).verdict(name) == "pass");
    CHECK(Project().run(join({"ULPGATE_FAULT=" + fault, command}, " ")).verdict(name) == "fail");
  }
}

TEST_CASE("the probe and the memory checks run under any tolerance") {
  const std::string loose = R"(, "tolerance": {"atol": 15})";
  const Project project(matmul_case("term", planted("repeated_term") + loose) + "," +
                        matmul_case("memory", planted("overrun") + loose));
  const Ran ran = project.run("ulpgate run --backend faulty");
  CHECK_THAT(ran.message("term"), says("the exact probe fails, so a term is missing"));
  CHECK(ran.count(Verdict::fail) == 2);
}

TEST_CASE("writes into the gaps between strides are found") {
  const std::string padded = R"("outputs": {"y": {"strides": [32, 1]}})";
  const Project project(matmul_case("gaps", planted("ignored_strides") + "," + padded) + "," +
                        matmul_case("sound", padded));
  const Ran ran = project.run("ulpgate run --backend faulty");
  CHECK_THAT(ran.message("gaps"), says("wrote 48 values into the gaps"));
  CHECK(ran.verdict("sound") == "pass");
}

TEST_CASE("a failure that a fresh worker does not repeat is flaky, with what ran before it") {
  const Project project(matmul_case("large", "", "20") + "," +
                        matmul_case("small", planted("stale_buffer")));
  const Ran ran = project.run("ulpgate run --backend faulty --jobs 1");
  CHECK(ran.verdict("small") == "flaky");
  CHECK(ran.of("small").ran_before == Words{"large:f32:seed=1"});
}

TEST_CASE("bits that vary fail only where the case is deterministic") {
  const std::string shuffled = R"("options": {"faulty": {"method": "shuffled"}})";
  const Project project(matmul_case("free", shuffled) + "," +
                        matmul_case("fixed", shuffled + R"(, "deterministic": true)"));
  const Ran ran = project.run("ulpgate run --backend faulty");
  CHECK(ran.verdict("free") == "pass");
  CHECK(ran.of("free").record.nondeterministic);
  CHECK(ran.verdict("fixed") == "fail");
}

TEST_CASE("the compensated method sums the largest number without overflow") {
  const Project project(R"({"name": "sum", "op": "reduce_sum",
      "options": {"faulty": {"method": "kahan"}},
      "inputs": {"x": {"values": [1.2760588e38, -3.40282347e38, 1]}}})");
  CHECK(project.run("ulpgate run --backend faulty").verdict("sum") == "pass");
}

TEST_CASE("expect excuses the verdicts that it names, and no others") {
  const std::string rule = R"("platforms": [{"expect": "fail", "reason": "known"}])";
  const Project project(matmul_case("named", planted("overrun") + "," + rule) + "," +
                        matmul_case("mended", rule) + "," +
                        matmul_case("other", planted("crash") + "," + rule));
  const Ran ran = project.run("ulpgate run --backend faulty");
  CHECK(ran.verdict("named") == "xfail");
  CHECK(ran.of("named").rules == Words{"rule 1: known"});
  CHECK(ran.verdict("mended") == "xpass");
  CHECK(ran.verdict("other") == "crash");
  const std::string excused = " --backend faulty --filter named --filter mended";
  CHECK(project.shell("ulpgate baseline update" + excused).status == 0);
  CHECK(project.shell("ulpgate run" + excused).status == 0);
  CHECK(project.shell("ulpgate run --strict" + excused).status == 1);
}

}  // namespace
}  // namespace ulpgate::test
