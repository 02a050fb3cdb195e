// Ways in which a wrong or unchecked kernel could be green. misbehaviour_test.cpp has the table.
#include <fmt/format.h>

#include <numeric>

#include "common/catch.h"
#include "common/project.h"
#include "tensor/npy.h"

namespace ulpgate::test {
namespace {

const std::string faulty = " --backend faulty --platform here";
const std::string misbehaving = " --platform here --backend " + test_plugin("misbehaving");

std::string sum(const std::string& name, const std::string& keys,
                const std::string& tensor = R"({"shape": [1001]})") {
  return fmt::format(R"({{"name": "{0}", {1}, "inputs": {{"a": {2}, "b": {2}}}}})", name, keys,
                     tensor);
}

std::string one_step(const std::string& op, const std::string& keys,
                     const std::string& x = R"({"shape": [64]})") {
  return fmt::format(
      R"({{"name": "m", {}, "inputs": {{"x": {}}}, "steps": {{"op": "{}", "inputs": {{"x": "x"}}, "outputs": {{"y": "y"}}}}}})",
      keys, x, op);
}

TEST_CASE("an unmasked vector tail fails in every type, in place, and between strides") {
  const Project project(join(
      {sum("plain", R"("op": "add", "dtypes": ["f32", "bf16", "f16", "f64"])"),
       sum("in-place", R"("op": "add", "outputs": {"y": {"alias": "a"}})"),
       R"({"name": "relu", "op": "relu", "inputs": {"x": {"shape": [1001]}}, "outputs": {"y": {"alias": "x"}}})"},
      ","));
  CHECK(project.run("ulpgate run" + misbehaving).count(Verdict::pass) == 6);
  const Ran ran = project.run("MISBEHAVE=vector_tail ulpgate run" + misbehaving);
  REQUIRE(ran.results.size() == 6);
  for (const Result& result : ran.results)
    CHECK_THAT(ran.message(result.id), says("past the end of y"));

  project.write_cases(sum("m", R"("op": "add", "outputs": {"y": {"strides": [8, 1]}})",
                          R"({"shape": [4, 5], "strides": [8, 1]})"));
  CHECK_THAT(project.run("ulpgate run" + misbehaving).message("m"),
             says("wrote 9 values into the gaps"));
}

TEST_CASE("a graph that is wrong now and then is flaky, whatever its baseline") {
  const Project project(
      R"({"name": "m", "seeds": [1, 2, 3, 4, 5], "inputs": {"h0": {"shape": [64]}},
      "steps": {"repeat": 10, "steps": {"op": "tanh", "inputs": {"x": "h{i}"}, "outputs": {"y": "h{i+1}"}}}})");
  REQUIRE(project.shell("ulpgate baseline update" + faulty).status == 0);
  const Ran ran = project.run("ULPGATE_FAULT=rare_call ulpgate run --jobs 1" + faulty);
  CHECK((ran.count(Verdict::flaky) > 0 && ran.count(Verdict::fail) == 0));
  CHECK(project.shell(ran.of("m:f32:seed=3").repro).status == 1);
}

TEST_CASE("a step whose budget admits anything is inconclusive, as the op alone is") {
  const Project project(
      R"({"name": "m", "inputs": {"x": {"shape": [4, 4096], "fill": {"normal": [1e6, 1]}}, "g": {"shape": [4096]}},
      "steps": {"op": "layer_norm", "inputs": {"x": "x", "scale": "g"}, "outputs": {"y": "y"}}})");
  const Ran ran = project.run("ulpgate run" + faulty);
  CHECK(ran.verdict("m") == "inconclusive");
  CHECK_THAT(ran.message("m"), says("step 1 (layer_norm): an all-zero y would pass too"));
}

TEST_CASE("an old result fails under a wide tolerance, on literals, and with no reference") {
  const std::string own = R"("op": "plus", "golden": true, "outputs": {"y": {"shape": [4]}})";
  for (const std::string& one :
       {sum("m", R"("op": "add", "tolerance": {"atol": 0.1})"),
        sum("m", R"("op": "add")", R"({"values": [1, 2]})"),
        sum("m", R"("op": "add")", R"({"shape": [3], "fill": {"constant": 2}})"),
        sum("m", own, R"({"shape": [4]})")}) {
    const Project project(one);
    CHECK(project.shell("ulpgate baseline update" + misbehaving).status == 0);
    const Ran ran = project.run("MISBEHAVE=old_result ulpgate run" + misbehaving);
    CHECK(ran.verdict("m") == "fail");
    CHECK_THAT(ran.message("m"), says("an old result"));
  }
}

TEST_CASE("an output that is rightly the same for other data is no old result") {
  const Project project(
      R"({"name": "m", "op": "count", "golden": true, "inputs": {"x": {"shape": [9]}}, "outputs": {"y": {"shape": []}}})");
  const Ran ran = project.run("ulpgate baseline update" + misbehaving);
  CHECK(ran.status == 0);
  CHECK(contains(ran.of("m").checks, "other_data"));
}

TEST_CASE("an own op may refuse other data that left its domain") {
  const Project project(
      R"({"name": "m", "op": "acosh", "golden": true, "seeds": [1, 2], "inputs": {"x": {"values": [1.5]}}, "outputs": {"y": {"shape": [1]}}})");
  CHECK(project.shell("ulpgate baseline update" + misbehaving).status == 0);
  const std::string in_one_worker = "ulpgate run --jobs 1" + misbehaving;
  for (const std::string& start : Words{"", "MISBEHAVE=asserts "}) {
    const Ran ran = project.run(start + in_one_worker);
    CHECK(ran.count(Verdict::pass) == 2);
    CHECK_FALSE(contains(ran.results.at(0).checks, "other_data"));
  }
}

TEST_CASE("an own op that goes wrong from its second call is flaky") {
  const Project project(
      sum("m", R"("op": "plus", "golden": true, "outputs": {"y": {"shape": [1001]}})"));
  const std::string wrong = "MISBEHAVE=wrong_later ulpgate ";
  CHECK(project.run(wrong + "baseline update" + misbehaving).verdict("m") == "flaky");
  CHECK(project.shell("ulpgate baseline update" + misbehaving).status == 0);
  const Ran ran = project.run(wrong + "run" + misbehaving);
  CHECK(ran.verdict("m") == "flaky");
  CHECK_THAT(ran.message("m"), says("against the first call's y, 1 of 1,001 values"));
}

TEST_CASE("batch invariance sends no label that the smaller problem lacks") {
  const Project project(
      R"({"name": "m", "op": "softmax_cross_entropy", "attrs": {"reduction": "none"},
      "batch_sizes": 32, "seeds": [1, 2, 3, 4], "batch_invariant": true,
      "inputs": {"x": {"shape": ["batch", "batch"]}, "labels": {"shape": ["batch"]}}})");
  CHECK(project.run("ulpgate run" + faulty).count(Verdict::inconclusive) == 4);
}

TEST_CASE("a kernel that goes wrong from its second call fails against a good baseline") {
  const Project project(matmul_case("m"));
  project.shell("ulpgate baseline update" + faulty);
  const Ran sound = project.run("ulpgate run" + faulty);
  CHECK(sound.of("m").checks ==
        Words{"call", "memory", "floating_point_state", "probe", "baseline"});
  const Ran ran = project.run("ULPGATE_FAULT=first_call_only ulpgate run" + faulty);
  CHECK(ran.verdict("m") == "fail");
  CHECK(ran.change("m") == "worse");
  CHECK(ran.of("m").findings.first_wrong()->check == Check::probe);
}

TEST_CASE("a project's plugin that does not open fails the run, beside back ends that pass") {
  const Project project(sum(
      "m",
      R"("op": "add", "platforms": {"when": {"backend": "misbehaving"}, "expect": "fail", "reason": "r"})"));
  project.write("ulpgate.json", R"({"plugins": ["misbehaving.so"]})");
  const Ran ran = project.run("cp " + test_plugin("misbehaving") +
                              " .; MISBEHAVE=open_error ulpgate run --junit junit.xml");
  CHECK(ran.status == 1);
  CHECK((ran.count(Verdict::fail) == 1 && ran.count(Verdict::pass) > 0));
  CHECK_THAT(project.read("junit.xml"), says("did not open: a planted error on opening"));
  for (const char* command : {"audit", "shrink results.json"})
    CHECK(project.shell(std::string("MISBEHAVE=open_error ulpgate ") + command).status == 3);
}

TEST_CASE("a linked folder of cases runs, and keeps its baseline") {
  const Project project(matmul_case("m"));
  project.write_cases(matmul_case("linked"), "elsewhere/more.json");
  project.shell("ln -s ../elsewhere cases/shared; ln -s .. cases/up; ln -s . cases/loop");
  CHECK(project.run("ulpgate baseline update" + faulty).count(Verdict::pass) == 2);
  CHECK_THAT(project.shell("ulpgate baseline prune").output,
             says("2 unchanged") && !says("removed"));
  CHECK(project.run("ulpgate run cases/shared" + faulty).change("linked") == "same");
  // Where the first release put it.
  project.shell("mv baselines/here/shared/more.json baselines/here; ulpgate baseline prune");
  CHECK(project.run("ulpgate run" + faulty).change("linked") == "same");
  const Ran broken = project.shell("rm -r elsewhere; ulpgate baseline prune");
  CHECK(broken.status == 2);
  CHECK_THAT(broken.output, says("cases/shared: this link leads nowhere"));
}

TEST_CASE("batch invariance holds for every query of causal attention, or is inconclusive") {
  const auto verdict = [](const std::string& fault, const char* causal) {
    return Project(
               fmt::format(
                   R"({{"name": "m", "op": "attention", "attrs": {{"is_causal": {}}}, "batch_sizes": 6, "batch_invariant": true, {},
        "inputs": {{"q": {{"shape": [1, 1, "batch", 8]}}, "k": {{"shape": [1, 1, "batch", 8]}}, "v": {{"shape": [1, 1, "batch", 8]}}}}}})",
                   causal, fault))
        .run("ulpgate run" + faulty)
        .verdict("m");
  };
  CHECK(verdict(R"("options": {"faulty": {"method": "sequential"}})", "true") == "pass");
  CHECK(verdict(planted("many_rows_variant"), "true") == "fail");
  CHECK(verdict(planted(""), "false") == "inconclusive");
}

TEST_CASE("a call that finds its worker's memory leaked is made in a fresh one") {
  const Project project(
      sum("m", R"("op": "add", "seeds": [1, 2, 3, 4, 5, 6])") + "," +
      sum("rows", R"("op": "add", "batch_sizes": 9, "batch_invariant": true)",
          R"({"shape": ["batch", 4]})") +
      R"(, {"name": "steps", "inputs": {"h0": {"shape": [8]}}, "steps": {"repeat": 9,
      "steps": {"op": "add", "inputs": {"a": "h{i}", "b": "h0"}, "outputs": {"y": "h{i+1}"}}}})");
  CHECK(project.run("MISBEHAVE=leak ulpgate run --jobs 1" + misbehaving).count(Verdict::pass) == 8);
}

TEST_CASE("a maximum that reads past its input fails, also with no reference") {
  const Project project(
      sum("m", R"("op": "plus", "golden": true, "outputs": {"y": {"shape": [1001]}})"));
  const Ran ran =
      project.run("MISBEHAVE=maximum_past_the_end ulpgate baseline update" + misbehaving);
  CHECK(ran.verdict("m") == "fail");
  CHECK_THAT(ran.message("m"), says("memory beyond an input"));
}

TEST_CASE("a NaN in a user's file is never taken for the padding") {
  const Project project(R"({"name": "m", "op": "add", "dtypes": "f16",
      "inputs": {"a": {"file": "all.npy"}, "b": {"shape": [1024]}}})");
  const Tensor nans(DType::f16, {1024});
  std::iota(nans.data<uint16_t>(), nans.data<uint16_t>() + 1024, 0x7c00);
  project.write("cases/all.npy", to_npy(nans));
  CHECK(project.run("ulpgate run" + misbehaving).verdict("m") == "pass");
}

TEST_CASE("only the kernel that changes the floating-point state is blamed") {
  const std::string relu = R"({"name": "relu", "op": "relu", "inputs": {"x": {"shape": [64]}}})";
  const Project project(sum("m", R"("op": "add")") + "," + relu);
  const Ran ran = project.run("MISBEHAVE=rounding_mode ulpgate run --jobs 1" + misbehaving);
  CHECK(ran.verdict("m") == "fail");
  CHECK(ran.verdict("relu") == "pass");
  const std::string repro = " ulpgate repro m:f32:seed=1" + misbehaving;
  CHECK(project.run("MISBEHAVE=rounding_mode" + repro + " --in-process").verdict("m") == "fail");
  // A state that the plugin sets on opening is its own, and never the judge's.
  const Record apart = project.run("MISBEHAVE=opens_rounding_up" + repro).of("m").record;
  const Record within =
      project.run("MISBEHAVE=opens_rounding_up" + repro + " --in-process").of("m").record;
  CHECK((within.input_digest == apart.input_digest && within.output_digest == apart.output_digest));
  CHECK(within.error.value().rms == apart.error.value().rms);

  project.write_cases(R"({"name": "m", "op": "tanh", "inputs": {"x": {"shape": [64]}}})");
  CHECK_THAT(project.run("ulpgate run --backend " + test_plugin("threaded")).message("m"),
             says("flush-to-zero"));
}

TEST_CASE("a result says which back end ran each step") {
  const Project project(one_step("exp", R"("fallback": "faulty")"));
  const Ran ran = project.run("ulpgate run --backend openblas");
  CHECK(ran.of("m").steps_by_backend == std::map<std::string, Words>{{"faulty", {"step 1 (exp)"}}});
  CHECK_THAT(ran.output, says("the fallback faulty ran step 1 (exp); openblas ran no step"));
  CHECK_THAT(project.run("ULPGATE_FAULT=fast_exp ulpgate run --backend openblas").message("m"),
             says("the first bad step is step 1 (exp, writing y), on the fallback faulty"));
  project.write_cases(one_step("relu", R"("fallback": "misbehaving")"));
  project.write("ulpgate.json", R"({"plugins": ["misbehaving.so"]})");
  const Ran closed = project.run("cp " + test_plugin("misbehaving") +
                                 " .; MISBEHAVE=open_error ulpgate run --backend openblas");
  CHECK_THAT(closed.message("m"),
             says("on the fallback misbehaving") && says("a planted error on opening"));
}

TEST_CASE("a pass that means little says so, also by the shortcut") {
  const Project project(R"(
      {"name": "overflow", "dtypes": "f16", "inputs": {"x": {"values": [20, 1]}, "zero": {"values": [0, 0]}}, "steps": [
        {"op": "exp", "inputs": {"x": "x"}, "outputs": {"y": "e"}}, {"op": "mul", "inputs": {"a": "e", "b": "zero"}, "outputs": {"y": "y"}}]},
      {"name": "masked", "op": "attention", "inputs": {"q": {"shape": [1, 1, 3, 8]}, "k": {"shape": [1, 1, 2, 8]}, "v": {"shape": [1, 1, 2, 8]},
        "mask": {"values": [[0, 0], [-3.4028234e38, -3.4028234e38], [0, -3.4028234e38]]}}},)" +
                        matmul_case("plain"));
  for (const char* command : {"ulpgate baseline update", "ulpgate run"}) {
    const Ran ran = project.run(command + faulty);
    CHECK_THAT(ran.message("overflow"),
               says("1 value of NaN or infinity where the f64 run's is finite"));
    CHECK_THAT(ran.message("masked"), says("8 values had no useful limit"));
    CHECK(ran.message("plain").empty());
  }
}

TEST_CASE("an op that no back end has is an error") {
  const std::string rest =
      R"(", "golden": true, "inputs": {"x": {"shape": [2]}}, "outputs": {"y": {"shape": [2]}}},)" +
      matmul_case("sound");
  const Project project(R"({"name": "m", "op": "rellu)" + rest);
  const Ran ran = project.shell("ulpgate run" + faulty);
  CHECK(ran.status == 2);
  CHECK_THAT(ran.output,
             says(R"(cases/main.json:2: no back end)") && says(R"(did you mean "relu"?)"));
  project.write_cases(R"({"name": "m", "op": "stretch)" + rest);
  project.write("ulpgate.json", R"({"plugins": ["own_op.so"]})");
  CHECK(project.run("cp " + test_plugin("own_op") + " .; ulpgate run" + faulty).verdict("m") ==
        "skip");
}

TEST_CASE("a report of no results is no success, though a clean hunt's is") {
  const Project project(matmul_case("m"));
  const Ran ran = project.shell("ulpgate platform --json none.json; ulpgate report none.json");
  CHECK(ran.status == 2);
  CHECK_THAT(ran.output, says("NOTHING RAN") && !says("OK"));
  CHECK(
      project
          .shell(
              "ulpgate hunt --backend faulty --seeds 2 --json hunt.json; ulpgate report hunt.json")
          .status == 0);
  project.write_cases(matmul_case("m", R"("dtypes": "f16")"));
  CHECK(project.shell("ulpgate hunt --backend openblas --json hunt.json; ulpgate report hunt.json")
            .status == 2);
}

}  // namespace
}  // namespace ulpgate::test
