// Our tiled attention and its gradient, run on the CPU.
#include <fmt/format.h>

#include "gpu/cases.h"

namespace ulpgate::test {
namespace {

const std::string run = "ulpgate run --backend cuda-host";

// The same problems for attention_grad. dy has q's shape, but for the size of v's heads.
nlohmann::json gradients_of(nlohmann::json content) {
  for (auto& one : content["cases"]) {
    auto shape = one["inputs"]["q"]["shape"];
    shape.back() = one["inputs"]["v"]["shape"].back();
    if (const auto attributes = one.value("attrs", nlohmann::json::object());
        attributes.contains("q_num_heads")) {
      shape.back() = shape.back().get<int>() / attributes["kv_num_heads"].get<int>() *
                     attributes["q_num_heads"].get<int>();
    }
    one["op"] = "attention_grad";
    one["inputs"]["dy"] = {{"shape", shape}};
    one["deterministic"] = true;
    one.erase("outputs");
  }
  return content;
}

TEST_CASE("each form of attention passes on our kernel, in all four types") {
  const Project project;
  add_in_all_types(project, attention_cases);
  const Ran ran = project.run(run);
  check_passes(ran);
  CHECK(ran.results.size() == 232);
}

TEST_CASE("so does the gradient of each, with the same bits in every call") {
  const Project project;
  project.write("gradients.json", gradients_of(read_cases(attention_cases)).dump());
  add_in_all_types(project, project.path("gradients.json"));
  const Ran ran = project.run(run);
  check_passes(ran);
  CHECK(ran.results.size() == 232);
}

TEST_CASE("a query has the same bits in decode as in prefill, and a sequence in any batch") {
  const std::string keys = R"("op": "attention", "dtypes": ["f32", "f16", "bf16"],
      "batch_invariant": true, "outputs": {"y": {}, "lse": {}})";
  const auto decode = [&](const std::string& name, const std::string& attributes,
                          const std::string& cache, const std::string& more_inputs = "") {
    return fmt::format(
        R"({{"name": "{0}", {1}, "batch_sizes": 70, "attrs": {{"is_causal": true{2}}},
             "inputs": {{"q": {{"shape": [2, 2, "batch", 8]}}, "k": {{"shape": [2, 1, {3}, 8]}},
                        "v": {{"shape": [2, 1, {3}, 8]}}{4}}}}})",
        name, keys, attributes, cache, more_inputs);
  };
  const std::string sequences = "{" + keys + R"(, "name": "sequences", "batch_sizes": 3,
      "inputs": {"q": {"shape": ["batch", 2, 3, 8]}, "k": {"shape": ["batch", 1, 40, 8]},
                 "v": {"shape": ["batch", 1, 40, 8]}}})";
  const Words cases = {
      decode("causal", "", R"("batch")"),
      decode("window", R"(, "left_window_size": 33, "softcap": 3)", R"("batch")"),
      decode("chunk", R"(, "causal_alignment": "bottom_right")", "100"),
      decode("lengths", "", "100", R"(, "nonpad_kv_seqlen": {"values": [100, 75]})"), sequences};
  const Ran ran = Project(join(cases, ",")).run(run);
  check_passes(ran);
  CHECK(ran.results.size() == 15);
  for (const Result& result : ran.results) CHECK(contains(result.checks, "batch_invariance"));
}

}  // namespace
}  // namespace ulpgate::test
