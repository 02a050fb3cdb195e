// Our CUDA kernels, run on the CPU.
#include <fmt/format.h>

#include "gpu/cases.h"

namespace ulpgate::test {
namespace {

const std::string run = "ulpgate run --backend cuda-host";

std::string planted_in(const std::string& fault) {
  return fmt::format(R"("options": {{"cuda-host": {{"fault": "{}"}}}})", fault);
}

TEST_CASE("each path of the kernels passes in all four types") {
  const Project project;
  add_in_all_types(project, small_cases);
  for (const std::string op : {"relu", "sigmoid", "tanh", "exp", "log", "silu", "gelu"}) {
    for (const std::string form : {"", R"("approximate": "tanh")"}) {
      if (op != "gelu" && !form.empty()) continue;
      std::string inputs = R"("x": {"shape": [2000], "fill": {"special": 0.1}})";
      Words cases;
      const auto add = [&](const std::string& name) {
        cases.push_back(fmt::format(
            R"({{"name": "{0}/{1}", "op": "{0}", "dtypes": ["f64", "f32", "f16", "bf16"],
                 "attrs": {{{2}}}, "inputs": {{{3}}}}})",
            name, form.size(), form, inputs));
      };
      add(op);
      inputs += R"(, "dy": {"shape": [2000]})";
      add(op + "_grad");
      inputs += R"(, "ddx": {"shape": [2000]})";
      if (op == "gelu") add("gelu_grad_grad");
      project.write_cases(join(cases, ","), fmt::format("cases/{}{}.json", op, form.size()));
    }
  }
  const Ran ran = project.run(run);
  check_passes(ran, {"no max_pool", "no average_pool", "no batch_norm"});
  CHECK(ran.count(Verdict::pass) > 180);
}

TEST_CASE("a launch of no blocks is caught, though the output is empty") {
  const Project project(R"(
    {"name": "gelu", "op": "gelu", "inputs": {"x": {"shape": [3, 0]}}},
    {"name": "first", "op": "gelu_grad", "inputs": {"x": {"shape": [0]}, "dy": {"shape": [0]}}},
    {"name": "second", "op": "gelu_grad_grad", "inputs": {"x": {"shape": [0]}, "dy": {"shape": [0]}}},
    {"name": "full", "op": "gelu", "inputs": {"x": {"shape": [3]}}})");
  CHECK(project.run(run).count(Verdict::pass) == 4);
  const Ran ran = project.run("ULPGATE_FAULT=zero_blocks " + run + " --jobs 1");
  CHECK(ran.status == 1);
  for (const char* name : {"gelu", "first", "second"}) {
    CHECK(ran.verdict(name) == "fail");
    CHECK_THAT(ran.message(name), says("CUDA error in a launch: invalid configuration argument"));
  }
  CHECK(ran.verdict("full") == "pass");
}

// relu hands the canary that it reads past x on, bit for bit, to the canary past y.
TEST_CASE("a missing barrier and a write out of bounds are caught") {
  const Project project(fmt::format(
      R"({0}, {{"name": "rows", "op": "softmax", {1}, "inputs": {{"x": {{"shape": [2, 3000]}}}}}},
         {{"name": "overrun", "op": "relu", {2}, "inputs": {{"x": {{"shape": [100]}}}}}}, {3})",
      matmul_case("tiles", planted_in("missing_barrier")), planted_in("missing_barrier"),
      planted_in("overrun"), matmul_case("typo", planted_in("zero_block"))));
  const Ran ran = project.run(run);
  CHECK(ran.count(Verdict::fail) == 4);
  CHECK_THAT(ran.message("tiles"), says("the exact probe fails too"));
  CHECK_THAT(ran.message("rows"), says("outside the rounding budget"));
  CHECK_THAT(ran.message("overrun"), says("past the end of y"));
  CHECK_THAT(ran.message("typo"),
             says(R"(unknown fault "zero_block"; there are: none zero_blocks)"));
}

TEST_CASE("a sum with atomics varies between calls and with the seed, and a tree does not") {
  const Project project;
  const std::string sums = run + " " + shell_word((source_folder() / "cases/gpu.json").string()) +
                           " --filter 'gpu/sum-*:f32:*'";
  const Ran ran = project.run(sums + " --jobs 1");
  check_passes(ran);
  CHECK(ran.of("gpu/sum-atomic").record.implementation == "rows:atomic");
  CHECK(ran.of("gpu/sum-atomic").record.nondeterministic);
  CHECK_FALSE(ran.of("gpu/sum-tree").record.nondeterministic);
  const auto digest = [](const Ran& of) { return of.of("gpu/sum-atomic").record.output_digest; };
  CHECK(digest(project.run(sums + " --jobs 2")) == digest(ran));
  CHECK(digest(project.run("ULPGATE_CUDA_HOST_SEED=2 " + sums)) != digest(ran));
  CHECK_THAT(project.shell("ULPGATE_CUDA_HOST_SEED=x " + sums).output, says("a whole number"));
}

TEST_CASE("a fused kernel skips the problems that it cannot take") {
  struct Refusal {
    std::string op;
    std::string inputs;
    std::string reason;
  };
  const std::string x = R"("x": {"shape": [2, 1, 3]})";
  const std::string positions = x + R"(, "positions": {"dtype": "i32", "shape": )";
  const std::vector<Refusal> refusals = {
      {"prefix_sum", R"("x": {"shape": []})", "for this shape of x"},
      {"prefix_sum", R"("x": {"shape": [3], "dtype": "f64"})", "for x in f64"},
      {"prefix_sum", R"("x": {"shape": [3], "strides": [2]})", "only dense tensors"},
      {"prefix_sum", x + R"(, "z": {"shape": [3]})", "with further tensors"},
      {"rope_halves", x, "without positions"},
      {"rope_halves", positions + "[1]}", "for this shape of positions"},
      {"rope_halves", positions + "[2]}", "only an even head size"}};
  Words cases;
  for (const Refusal& refusal : refusals) {
    cases.push_back(fmt::format(
        R"({{"name": "{}", "op": "{}", "attrs": {{"theta": 2}}, "formula": ["y = x * theta"], "inputs": {{{}}}}})",
        cases.size(), refusal.op, refusal.inputs));
  }
  const Ran ran = Project(join(cases, ",")).run(run);
  for (size_t i = 0; i < refusals.size(); ++i) {
    CHECK(ran.verdict(std::to_string(i)) == "skip");
    CHECK_THAT(ran.message(std::to_string(i)), says(refusals[i].reason));
  }
}

TEST_CASE("emulated results say so, and are never stored as a GPU's") {
  const Project project(matmul_case("one"));
  CHECK_THAT(project.shell(run).output, says("emulated by cuda-host"));
  CHECK(project.shell(run + " --device 1").status == 3);
  CHECK(project.shell("ulpgate baseline update --backend cuda-host --platform cuda-sm90").status ==
        1);
  CHECK_FALSE(project.has("baselines/cuda-sm90/main.json"));
}

TEST_CASE("a user's CUDA plugin builds for cuda-host") {
  const Project project(R"({"name": "add", "op": "add", "batch_sizes": [0, 1000],
                            "inputs": {"a": {"shape": ["batch"]}, "b": {"shape": ["batch"]}}})");
  const Ran ran = project.run("ulpgate run --backend " + test_plugin("example_host"));
  CHECK(ran.count(Verdict::pass) == 2);
}

TEST_CASE("a device's error is never taken for a skip, nor blamed on the next case") {
  Words cases;
  for (const char* op : {"exp", "relu", "log", "relu", "tanh", "relu"}) {
    cases.push_back(
        fmt::format(R"({{"name": "{}{}", "op": "{}", "inputs": {{"x": {{"shape": [9]}}}}}})", op,
                    cases.size(), op));
  }
  const Ran ran =
      Project(join(cases, ",")).run("ulpgate run --jobs 1 --backend " + test_plugin("faults_host"));
  CHECK_THAT(ran.message("exp0"), says("a shuffle waits for a lane that never comes"));
  CHECK_THAT(ran.message("log2"), says("invalid configuration argument"));
  CHECK(ran.count(Verdict::fail) == 2);
  CHECK(ran.verdict("tanh4") == "skip");
  CHECK(ran.count(Verdict::pass) == 3);
}

}  // namespace
}  // namespace ulpgate::test
