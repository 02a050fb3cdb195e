#include <fmt/format.h>

#include "common/catch.h"
#include "common/project.h"

namespace ulpgate::test {
namespace {

const std::string first =
    R"({"op": "matmul", "inputs": {"a": "x", "b": "w"}, "outputs": {"y": "logits"}})";
const std::string second =
    R"({"op": "softmax_cross_entropy", "inputs": {"x": "logits", "labels": "labels"}, "outputs": {"y": "loss"}})";

std::string classifier(const std::string& keys = R"("seeds": 1)",
                       const std::string& steps = first + "," + second, int micro_batches = 1) {
  return fmt::format(R"({{"name": "m", {}, "batch_sizes": 8, "steps": [{}],
      "inputs": {{"x": {{"shape": ["batch", 20]}}, "w": {{"shape": [20, 4]}}, "labels": {{"shape": ["batch"]}}}},
      "train": {{"loss": "loss", "parameters": "w", "iterations": 5, "momentum": 0.9, "micro_batches": {}}}}})",
                     keys, steps, micro_batches);
}

TEST_CASE("training is SGD with momentum") {
  // The loss is w², whose gradient is 2w: w goes 1, 0.5, 0, -0.25.
  const Project project(R"({"name": "m", "inputs": {"w": {"values": [1]}},
      "steps": [{"op": "mul", "inputs": {"a": "w", "b": "w"}, "outputs": {"y": "loss"}}],
      "train": {"loss": "loss", "parameters": "w", "iterations": 4, "rate": 0.25, "momentum": 0.5}})");
  const Record record = project.run("ulpgate run --backend faulty").of("m").record;
  CHECK(record.losses == std::vector{1.0, 0.25, 0.0, 0.0625});
  CHECK(record.reference_losses == record.losses);
}

TEST_CASE("micro-batches, and the order in which steps are written, do not change the losses") {
  const auto losses = [](const std::string& cases) {
    return Project(cases).run("ulpgate run --backend onednn").of("m").record.losses;
  };
  const std::vector<double> whole = losses(classifier());
  const std::vector<double> split = losses(classifier(R"("seeds": 1)", second + "," + first, 4));
  REQUIRE((whole.size() == 5 && split.size() == 5));
  for (size_t i = 0; i < whole.size(); ++i) CHECK(std::abs(whole[i] - split[i]) < 1e-5);
}

TEST_CASE("steps have baselines, and their failures replay") {
  const Project project(classifier());
  project.shell("ulpgate baseline update --backend faulty");
  const Ran again = project.run("ulpgate run --backend faulty --strict");
  CHECK(again.status == 0);
  CHECK((again.of("m").reused && again.of("m").record.losses.size() == 5));
  const Ran ran =
      project.run("ULPGATE_FAULT=fast_exp ulpgate run --backend faulty --artifacts out");
  CHECK_THAT(ran.message("m"), says("the first bad step is ") &&
                                   says("step 2 in iteration 1 (softmax_cross_entropy"));
  CHECK_THAT(project.shell("ULPGATE_FAULT=fast_exp ulpgate repro out/*").output,
             says("the same wrong bits"));
}

TEST_CASE("a step that the back end lacks is a skip that names it, unless another fills in") {
  CHECK_THAT(Project(classifier()).run("ulpgate run --backend openblas").message("m"),
             says("step 2 (softmax_cross_entropy)"));
  CHECK(Project(classifier(R"("fallback": "onednn")"))
            .run("ulpgate run --backend openblas")
            .verdict("m") == "pass");
}

TEST_CASE("right kernels that miss the case's tolerance are unstable") {
  const Ran ran =
      Project(classifier(R"("tolerance": {"atol": 1e-12})")).run("ulpgate run --backend faulty");
  CHECK(ran.verdict("m") == "unstable");
  CHECK(ran.status == 1);
}

TEST_CASE("a fault in one backward kernel is pinned to its step at every batch size") {
  for (const char* batch : {"2", "4", "12", "32"}) {
    const std::string id = fmt::format("incident/se-resnext:f32:batch={}:seed=1", batch);
    const Ran one =
        Project().run(join({"ULPGATE_FAULT=last_image_only ulpgate repro --backend faulty", id,
                            "--cases", shell_word((source_folder() / "cases/incidents").string())},
                           " "));
    CHECK_THAT(one.message(id),
               says("the gradient of step 3 in iteration 1 (conv_grad, writing grad(w.classes))"));
  }
}

TEST_CASE("a bad graph is an error that names the step") {
  const auto relu = [](const std::string& x, const std::string& y) {
    return fmt::format(R"(,{{"op": "relu", "inputs": {{"x": "{}"}}, "outputs": {{"y": "{}"}}}})", x,
                       y);
  };
  const std::string both = first + "," + second;
  const std::vector<std::pair<std::string, std::string>> refusals = {
      {both + relu("q", "r") + relu("p", "q") + relu("q", "p"), "step 4 is in a cycle"},
      {both + relu("logit", "p"), R"(step 3: unknown tensor "logit"; did you mean "logits"?)"},
      {both + relu("x", "logits"), R"(step 3 writes "logits", which is already written by step 1)"},
      {both + R"(,{"op": "add", "inputs": {"a": "x", "b": "w"}, "outputs": {"y": "z"}})",
       "step 3, add of x [8,20], w [20,4]: "}};
  for (const auto& [steps, cause] : refusals) {
    const Ran ran =
        Project(classifier(R"("seeds": 1)", steps)).shell("ulpgate run --backend faulty");
    CHECK(ran.status == 2);
    CHECK_THAT(ran.output, says(cause));
  }
  CHECK_THAT(Project(classifier(R"("seeds": 1)", both, 3)).shell("ulpgate list").output,
             says("do not divide into 3 micro-batches"));
}

}  // namespace
}  // namespace ulpgate::test
