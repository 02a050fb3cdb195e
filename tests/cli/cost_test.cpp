// What large and failing cases cost in memory, and what a long run says meanwhile.
#include <sys/resource.h>

#include "common/catch.h"
#include "common/project.h"

namespace ulpgate::test {
namespace {

// Of any process that this test has started so far.
int64_t peak_megabytes() {
  rusage usage = {};
  getrusage(RUSAGE_CHILDREN, &usage);
  return usage.ru_maxrss * 1024 / 1'000'000;
}

// A sanitizer or an emulator has memory of its own.
TEST_CASE("a case takes its tensors, a quarter more and 150 MB, also to fail", "[x86][qemu]") {
  const std::string row = R"("op": "softmax", "inputs": {"x": {"shape": [1, 4000000]}})";
  const std::string by_formula = R"json(, "outputs": {"y": {}}, "formula": [
      "e = exp(x - max(x, axis=-1, keepdims=True))", "y = )json";
  // None has over 34 MB of tensors.
  for (const auto& [keys, verdict] : std::vector<std::pair<std::string, std::string>>{
           {row, "pass"},
           {row + by_formula + R"json(e / sum(e, axis=-1, keepdims=True)"])json", "pass"},
           {row + by_formula + R"json(2 * e / sum(e, axis=-1, keepdims=True)"])json", "fail"},
           {R"("op": "attention", "inputs": {"q": {"shape": [1, 128]},
               "k": {"shape": [32768, 128]}, "v": {"shape": [32768, 128]}})",
            "pass"},
           {R"("op": "max_pool", "attrs": {"kernel_shape": [2], "strides": [2]},
               "inputs": {"x": {"shape": [1, 1, 3000000]}})",
            "pass"}}) {
    CAPTURE(keys);
    const Project project(R"({"name": "m", )" + keys + "}");
    CHECK(project.run("ulpgate run --backend onednn").verdict("m") == verdict);
    REQUIRE(peak_megabytes() < 34 * 5 / 4 + 150);
  }
}

TEST_CASE("results that share all but their numbers come back as they were") {
  const Project project(matmul_case("a", R"("seeds": [1, 2, 3])") + "," +
                        matmul_case("b", planted("tf32_inputs")) + "," + matmul_case("c"));
  Ran ran = project.run("ulpgate run --backend faulty");
  REQUIRE(ran.results.size() == 5);
  ++ran.results[1].record.judge;
  const ResultList list = ran.results;
  for (size_t i = 0; i < ran.results.size(); ++i) {
    CHECK(render_result(list.at(i), {}, true) == render_result(ran.results[i], {}, true));
    CHECK(list.at(i).seconds == ran.results[i].seconds);
  }
  CHECK(ran.results[0].record.input_digest != ran.results[1].record.input_digest);
  CHECK(ran.results[0].record.problem_digest == ran.results[1].record.problem_digest);
}

TEST_CASE("run cuts the search for a large failure's cause short, and its repro line does not") {
  const Project project(R"({"name": "m", "op": "layer_norm", )" + planted("wrong_epsilon") + R"(,
      "inputs": {"x": {"shape": [1, 600000], "fill": {"normal": [0, 0.003]}}, "scale": {"shape": [1]}}})");
  const Ran ran = project.run("ulpgate run --backend faulty");
  CHECK_THAT(ran.message("m"), says("not every cause was tried") && !says("epsilon") &&
                                   !says("smallest tolerance") && !says("come from indexing"));
  CHECK_THAT(project.shell(ran.of("m").repro).output,
             says(R"("epsilon": 0.0001)") && !says("not every cause"));
}

TEST_CASE("a silent run says on standard error what it is working on") {
  const Project project(matmul_case("slow", planted("hang")));
  const std::string run = " ulpgate run --backend faulty --timeout 1 2>&1 > /dev/null";
  CHECK_THAT(project.shell("ULPGATE_PROGRESS=0.05" + run).output,
             says("working for ") && says("slow:f32:seed=1 on faulty, calling the kernel"));
  CHECK(project.shell("ULPGATE_PROGRESS=0" + run).output.empty());
  const Ran refused = project.shell("ULPGATE_PROGRESS=often" + run);
  CHECK(refused.status == 2);
  CHECK_THAT(refused.output, says(R"(ULPGATE_PROGRESS is "often")"));
}

TEST_CASE("oneDNN's attention is right where it takes the queries in blocks") {
  const Project project(R"({"name": "m", "op": "attention", "attrs": {"is_causal": true},
      "sweep": {"causal_alignment": ["top_left", "bottom_right"], "left_window_size": [-1, 100]},
      "inputs": {"q": {"shape": [2, 2, 600, 8]}, "k": {"shape": [2, 1, 300, 8]},
                 "v": {"shape": [2, 1, 300, 4]}, "mask": {"shape": [2, 600, 300]}}})");
  CHECK(project.run("ulpgate run --backend onednn").count(Verdict::pass) == 4);
}

}  // namespace
}  // namespace ulpgate::test
