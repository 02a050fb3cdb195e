// Faults that a case's own data hides, and that its op's second inputs show.
#include <fmt/format.h>

#include "common/catch.h"
#include "common/project.h"
#include "tensor/npy.h"

namespace ulpgate::test {
namespace {

const std::string run_faulty = "ulpgate run --backend faulty";

std::string case_of(const std::string& name, const std::string& keys) {
  return fmt::format(R"({{"name": "{}", {}}})", name, keys);
}

std::string with_method(const std::string& method) {
  return fmt::format(R"("options": {{"faulty": {{"method": "{}"}}}})", method);
}

std::string op_on(const std::string& op, const std::string& dtype, const std::string& shape,
                  const std::string& more_inputs = "") {
  const std::string dy =
      op.ends_with("_grad") ? fmt::format(R"(, "dy": {{"shape": {}}})", shape) : "";
  return fmt::format(R"("op": "{}", "dtypes": "{}", "inputs": {{"x": {{"shape": {}}}{}{}}})", op,
                     dtype, shape, dy, more_inputs);
}

std::string filled(const std::string& op, const std::string& fill) {
  return fmt::format(R"("op": "{}", "inputs": {{"x": {{"shape": [4, 64], "fill": {}}}}})", op,
                     fill);
}

std::string decode(const std::string& op, int64_t keys, const std::string& more_inputs = "") {
  return fmt::format(R"("op": "{0}", "dtypes": "bf16", "inputs": {{"q": {{"shape": [1, 2, 1, 32]}},
      "k": {{"shape": [1, 1, {1}, 32]}}, "v": {{"shape": [1, 1, {1}, 32]}}{2}}})",
                     op, keys, more_inputs);
}

const std::string scale = R"(, "scale": {"shape": [64]})";
const std::string tiny_epsilon = R"(, "attrs": {"epsilon": 1e-12})";

struct HiddenFault {
  std::string fault;
  std::string keys;
  std::string input;
};

std::vector<HiddenFault> hidden_faults() {
  const std::string statistics =
      R"(, "mean": {"shape": [64]}, "variance": {"shape": [64], "fill": {"uniform": [0.5, 2]}})";
  const std::string label = R"(, "labels": {"values": [5]})";
  const std::string pool = R"(, "attrs": {"kernel_shape": [6, 6], "pads": [1, 1, 1, 1]})";
  return {
      {"dropped_tail", op_on("softmax_cross_entropy", "bf16", "[1, 32769]", label), "spikes"},
      {"dropped_tail", op_on("log_softmax", "bf16", "[1, 131073]"), "spikes"},
      {"unshifted_exp", op_on("softmax", "f32", "[4, 64]"), "large scores"},
      {"unshifted_exp", op_on("softmax_grad", "f64", "[4, 64]"), "large scores"},
      {"log_of_softmax", op_on("log_softmax", "f32", "[4, 64]"), "large scores"},
      {"unshifted_exp", decode("attention", 64), "large scores"},
      {"unshifted_exp", decode("attention_grad", 64, R"(, "dy": {"shape": [1, 2, 1, 32]})"),
       "large scores"},
      {"epsilon_outside", op_on("rms_norm", "f32", "[4, 64]", scale) + tiny_epsilon,
       "a tiny variance"},
      {"epsilon_outside", op_on("layer_norm_grad", "f32", "[4, 64]", scale) + tiny_epsilon,
       "a tiny variance"},
      {"epsilon_outside", op_on("batch_norm", "f32", "[4, 64]", scale + statistics) + tiny_epsilon,
       "a tiny variance"},
      {"naive_variance", op_on("layer_norm", "f32", "[4, 64]", scale), "a large mean"},
      {"naive_variance", op_on("batch_norm_grad", "f32", "[32, 64]", scale), "a large mean"},
      {"zero_padding", op_on("max_pool", "f32", "[1, 2, 8, 8]") + pool, "distinct values"},
      {"tanh_for_erf", filled("gelu", R"({"normal": [100, 1]})"), "ordinary values"},
      {"bf16_inputs", filled("reduce_max", R"({"constant": 1})"), "ordinary values"}};
}

TEST_CASE("each family's second input shows its fault, is named, and is reproduced") {
  for (const HiddenFault& each : hidden_faults()) {
    CAPTURE(each.fault, each.keys);
    const Project project(case_of("m", each.keys + "," + planted(each.fault)));
    const Ran ran = project.run(run_faulty);
    const std::string headline = "the first call passed, and a call on " + each.input + " did not";
    CHECK(ran.verdict("m") == "fail");
    CHECK_THAT(ran.message("m"), says(headline));
    CHECK_THAT(project.run(ran.of("m").repro).message("m"), says(headline));
  }
}

TEST_CASE("sound kernels pass the same cases") {
  Words cases;
  for (const HiddenFault& each : hidden_faults()) {
    for (const char* method : {"sequential", "reversed", "online", "flash", "welford", "folded"})
      cases.push_back(case_of(std::to_string(cases.size()), each.keys + "," + with_method(method)));
  }
  const Ran ran = Project(join(cases, ",")).run(run_faulty);
  INFO(ran.output);
  CHECK(ran.count(Verdict::pass) == std::ssize(cases));
}

TEST_CASE("bf16 decode over 32,768 keys that drops the last one fails on every seed") {
  const std::string keys = decode("attention", 32768) + R"(, "seeds": [1, 2, 3, 4], )";
  // Real kernels round their probabilities, and some their scores.
  for (const std::string declared : {"", R"("arithmetic": {"may_round": {"scores": "bf16"}}, )"}) {
    CAPTURE(declared);
    const Ran wrong =
        Project(case_of("m", keys + declared + planted("dropped_last_key"))).run(run_faulty);
    CHECK(wrong.count(Verdict::fail) == 4);
    CHECK_THAT(wrong.output, says("a call on spikes did not"));
  }
  CHECK(Project(case_of("m", keys + with_method("flash"))).run(run_faulty).count(Verdict::pass) ==
        4);
}

TEST_CASE("a bounded fill or a wider tolerance keeps a kernel with a narrow domain green") {
  const std::string bounded = R"({"shape": [4, 64], "fill": {"uniform": [-4, 4]}})";
  const Project project(join(
      {case_of("softmax", fmt::format(R"("op": "softmax", "inputs": {{"x": {}}}, {})", bounded,
                                      planted("unshifted_exp"))),
       case_of("norm", fmt::format(R"("op": "layer_norm", "inputs": {{"x": {}{}}}, {})", bounded,
                                   scale, planted("naive_variance"))),
       case_of("flat", filled("gelu", R"({"uniform": [90, 110]})") + "," + planted("tanh_for_erf")),
       case_of("tolerant", op_on("layer_norm", "f32", "[4, 64]", scale) +
                               R"(, "tolerance": {"atol": 1e-3}, )" + planted("naive_variance"))},
      ","));
  const Ran ran = project.run(run_faulty);
  INFO(ran.output);
  CHECK(ran.count(Verdict::pass) == 4);
}

TEST_CASE("a bundle holds the second input that failed, and replays it") {
  const Project project(
      case_of("m", op_on("layer_norm", "f32", "[4, 64]", scale) + "," + planted("naive_variance")));
  const Path bundle = project.run(run_faulty + " --artifacts out").of("m").bundle;
  CHECK(read_npy(project.path(bundle / "second/inputs/x.npy")).at(0) > 90);
  CHECK(project.has(bundle / "second/outputs/y.npy"));
  project.shell("rm -r cases");
  const Ran replayed = project.shell("ulpgate repro " + shell_word(bundle.string()));
  CHECK(replayed.status == 1);
  CHECK_THAT(replayed.output, says("a call on a large mean did not"));
}

}  // namespace
}  // namespace ulpgate::test
