// A formula is a problem like any other, in every command.
#include <fmt/format.h>

#include "common/catch.h"
#include "common/project.h"
#include "tensor/npy.h"

namespace ulpgate::test {
namespace {

std::string stretch(const std::string& formula = "y = x * factor") {
  return fmt::format(
      R"({{"name": "s", "op": "stretch", "formula": "{}", "sweep": {{"N": [40], "factor": [0.3]}},
      "inputs": {{"x": {{"shape": [3, "N"]}}}}}})",
      formula);
}

// Under a built-in op's name, so that the faulty back end runs it.
std::string softmax(const std::string& keys) {
  return fmt::format(R"json({{"name": "s", "op": "softmax", {}, "sweep": {{"N": [37]}},
      "formula": ["e = exp(x - max(x, axis=axis, keepdims=True))", "y = e / (N * mean(e, axis=axis, keepdims=True))"],
      "inputs": {{"x": {{"shape": [6, "N"]}}}}}})json",
                     keys);
}

const std::string own = " --backend " + test_plugin("own_op");

TEST_CASE("a plugin's own op is judged by its formula, with no baseline or tolerance") {
  const Project project(stretch());
  const Ran right = project.run("ulpgate run" + own);
  CHECK(right.verdict("s") == "pass");
  CHECK_THAT(project.read("results.json"), says("other_data"));
  const Ran wrong = project.run("OFFSET=1e-6 ulpgate run" + own);
  CHECK(wrong.verdict("s") == "fail");
  CHECK_THAT(wrong.message("s"), says("outside the rounding budget"));
  CHECK_THAT(project.shell("ulpgate run --backend faulty").output, says("no back end of this run"));
}

TEST_CASE("a baseline goes stale when the formula changes, and not when it is only retyped") {
  const Project project(stretch());
  REQUIRE(project.shell("ulpgate baseline update" + own).status == 0);
  project.write_cases(stretch("y=(x*factor)  # the same"));
  CHECK(project.run("ulpgate run" + own).change("s") == "same");
  project.write_cases(stretch("y = x / (1 / factor)"));
  CHECK(project.run("ulpgate run" + own).change("s") == "stale");
}

TEST_CASE("a formula gets the memory checks") {
  const std::map<std::string, std::string> faults = {{"overrun", "past the end"},
                                                     {"unwritten_tail", "never written"}};
  for (const auto& [fault, message] : faults) {
    const Ran ran = Project(softmax(planted(fault))).run("ulpgate run --backend faulty");
    CHECK(ran.verdict("s") == "fail");
    CHECK_THAT(ran.message("s"), says(message));
  }
}

TEST_CASE("a formula's failure is hunted, shrunk and bundled") {
  const Project project(softmax(planted("dropped_tail")));
  const Ran hunted = project.shell("ulpgate hunt --backend faulty --seeds 3");
  CHECK(hunted.status == 1);
  project.run("ulpgate run --backend faulty --artifacts bundles");
  CHECK(project.shell("ulpgate shrink results.json --output small.json").status == 0);
  CHECK_THAT(project.read("small.json"), says(R"("N":9)") && says(R"("shape":[9])"));
  CHECK(project.run("ulpgate run small.json --backend faulty").count(Verdict::fail) == 1);
  project.shell("rm -r cases");
  CHECK_THAT(project.shell("ulpgate repro bundles/*").output, says("outside the rounding budget"));
  CHECK_THAT(project.shell("ulpgate check bundles/*/case.json").output,
             says("outside the rounding budget"));
}

TEST_CASE("the shipped back ends skip an op that only has a built-in one's name") {
  const Project project(R"json(
      {"name": "inputs", "op": "matmul", "formula": "y = x @ x", "inputs": {"x": {"shape": [3, 3]}}},
      {"name": "shape", "op": "relu", "formula": "y = relu(x)[:2]", "inputs": {"x": {"shape": [900]}}})json");
  const Ran ran = project.run("ulpgate run --backend faulty");
  CHECK(ran.count(Verdict::skip) == 2);
  CHECK_THAT(ran.message("shape"), says("is the built-in op"));
}

TEST_CASE("a step of a graph may be a formula") {
  const Project project(R"({"name": "g", "fallback": "faulty", "inputs": {"x": {"shape": [4, 9]}},
      "steps": [{"op": "tanh", "inputs": {"x": "x"}, "outputs": {"y": "t"}},
                {"op": "stretch", "formula": "y = factor * x", "attrs": {"factor": 3},
                 "inputs": {"x": "t"}, "outputs": {"y": "out"}}]})");
  CHECK(project.run("ulpgate run" + own).verdict("g") == "pass");
  const Ran wrong = project.run("OFFSET=1e-5 ulpgate run" + own);
  CHECK(wrong.verdict("g") == "fail");
  CHECK_THAT(wrong.message("g"), says("stretch"));
}

TEST_CASE("an index out of range is refused before anything runs") {
  const Project project(R"({"name": "s", "op": "stretch", "formula": "y = x[at + 1]",
      "inputs": {"x": {"shape": [3]}, "at": {"values": [0, 2], "dtype": "i32"}}})");
  const Ran ran = project.shell("ulpgate run" + own);
  CHECK(ran.status == 2);
  CHECK_THAT(ran.output,
             says("main.json") && says("the index 3 is out of range for axis 0 of x [3]"));
}

TEST_CASE("check takes a formula and its files as words") {
  const Project project;
  const auto save = [&](const std::string& name, DType dtype, const std::vector<double>& values) {
    project.write(name, to_npy(Tensor::of(dtype, {std::ssize(values)}, values)));
  };
  save("x.npy", DType::f32, {1, 2, 3});
  save("at.npy", DType::i64, {2, 0});
  save("out.npy", DType::f16, {1.5, 0.5});
  const std::string command =
      "ulpgate check --formula 'out = x[at] * gain' x=x.npy at=at.npy out=out.npy ";
  CHECK(project.shell(command + "gain=0.5").status == 0);
  CHECK(project.shell(command + "gain=0.51").status == 1);
  CHECK_THAT(project.shell(command).output, says(R"(unknown name "gain")"));
  CHECK_THAT(project.shell(command + "gain=0.5 outt=x.npy").output, says(R"(did you mean "out"?)"));
}

}  // namespace
}  // namespace ulpgate::test
