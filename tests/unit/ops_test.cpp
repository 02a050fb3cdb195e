// Small answers worked out by hand, and each op's rule for special values. The scoreboard compares
// the same references with the plain loops of the faulty back end on generated problems.
#include <algorithm>

#include "cases/generate.h"
#include "common/catch.h"
#include "common/sample.h"

namespace ulpgate::test {
namespace {

using Values = std::vector<double>;

std::string verdict(const std::string& keys, const Values& y) {
  const Sample sample(keys);
  REQUIRE(element_count(sample.problem.outputs.begin()->second.shape) == std::ssize(y));
  const auto& [name, output] = *sample.problem.outputs.begin();
  return name_of(
      sample.judged_outputs({{name, Tensor::of(output.dtype, output.shape, y)}}).verdict);
}

// The answer passes, and fails if any one value is changed.
void check_answer(const std::string& keys, const Values& answer) {
  CAPTURE(keys);
  CHECK(verdict(keys, answer) == "pass");
  for (size_t i = 0; i < answer.size(); ++i) {
    Values wrong = answer;
    wrong[i] = std::isfinite(wrong[i]) ? wrong[i] + 1e-3 : 0;
    CHECK(verdict(keys, wrong) == "fail");
  }
}

// With each value of one output so many deviations further from zero.
Verdict verdict_with_larger(const Sample& sample, const std::string& output, double deviations) {
  Expected larger = sample.expected(output);
  for (size_t i = 0; i < larger.value.size(); ++i)
    larger.value[i] += std::copysign(deviations * larger.deviation[i], larger.value[i]);
  Tensors outputs = sample.ideal_outputs();
  outputs.at(output).store(0, larger.value);
  return sample.judged_outputs(outputs).verdict;
}

std::string unary(const std::string& op, const std::string& x, const std::string& attributes = "") {
  return R"("op": ")" + op + R"(", "attrs": {)" + attributes + R"(}, "inputs": {"x": {"values": )" +
         x + "}}";
}

TEST_CASE("activations at special values") {
  const std::string x = R"(["nan", "inf", "-inf", 0])";
  check_answer(unary("relu", x), {NAN, INFINITY, 0, -0.0});
  check_answer(unary("sigmoid", x), {NAN, 1, 0, 0.5});
  check_answer(unary("tanh", x), {NAN, 1, -1, 0});
  check_answer(unary("exp", x), {NAN, INFINITY, 0, 1});
  check_answer(unary("log", x), {NAN, INFINITY, NAN, -INFINITY});
  for (const char* op : {"gelu", "silu"}) {
    CHECK(verdict(unary(op, x), {NAN, INFINITY, 0, 0}) == "pass");
    CHECK(verdict(unary(op, x), {NAN, INFINITY, NAN, 0}) == "pass");
    CHECK(verdict(unary(op, x), {0, INFINITY, 0, 0}) == "fail");
  }
  CHECK(verdict(unary("exp", "[-87.1, 0]"), {0, 1}) == "pass");
  CHECK(verdict(unary("exp", "[-85, 0]"), {0, 1}) == "fail");
}

TEST_CASE("softmax and the loss") {
  const double e = std::exp(1);
  check_answer(unary("softmax", R"([[1000, 5], [1001, "-inf"]])", R"("axis": 0)"),
               {1 / (1 + e), 1, e / (1 + e), 0});
  check_answer(unary("log_softmax", R"([0, 0, "-inf"])"), {-std::log(2), -std::log(2), -INFINITY});
  check_answer(unary("softmax", R"([[1, "nan"], ["-inf", "-inf"]])"), {NAN, NAN, NAN, NAN});
  check_answer(R"("op": "softmax_cross_entropy", "attrs": {"ignore_index": -1}, "inputs": {
      "x": {"values": [[0, 0], [5, 7], [0, 1]]}, "labels": {"values": [0, -1, 1]}})",
               {(std::log(2) + std::log1p(1 / e)) / 2});
}

TEST_CASE("norms") {
  const std::string rest = R"(, "attrs": {"epsilon": 0}, "inputs": {
      "x": {"values": [[1, 7], [-1, -1.5]]}, "scale": {"values": [2, 3]}, "bias": {"values": [10, 20]})";
  check_answer(R"("op": "layer_norm")" + rest + "}", {8, 23, 12, 17});
  check_answer(R"("op": "rms_norm")" + rest + "}",
               {10.4, 24.2, 10 - 2 / std::sqrt(1.625), 20 - 4.5 / std::sqrt(1.625)});
  check_answer(R"("op": "batch_norm")" + rest + "}", {12, 23, 8, 17});
  check_answer(R"("op": "batch_norm")" + rest +
                   R"(, "mean": {"values": [1, 1]}, "variance": {"values": [4, 1]}})",
               {10, 38, 8, 12.5});
}

TEST_CASE("a value is unspecified where one correct order of operations overflows") {
  const std::string norm = R"("op": "layer_norm", "inputs": {"scale": {"values": [1]}, "x": )";
  CHECK(verdict(norm + R"({"values": [3e38]}})", {NAN}) == "pass");
  CHECK(verdict(norm + R"({"values": [3e30]}})", {NAN}) == "fail");

  const std::string masked = R"("op": "attention", "inputs": {"mask": {"values": ["-inf"]},
      "q": {"values": [[1e20]]}, "v": {"values": [[1]]}, "k": )";
  CHECK(verdict(masked + R"({"values": [[1e20]]}})", {NAN}) == "pass");
  CHECK(verdict(masked + R"({"values": [[1]]}})", {NAN}) == "fail");

  const Sample gradient(R"("op": "batch_norm_grad", "inputs": {
      "x": {"values": [[3e38, 1, 1]]}, "dy": {"values": [[0.01, 3e38, 1]]}, "scale": {"values": [1, 2, 1]},
      "mean": {"values": [0, 0, 0]}, "variance": {"values": [0.01, 100, 1]}})");
  CHECK(std::isinf(gradient.expected("dscale").error_bound[0]));
  CHECK(std::isinf(gradient.expected("dx").error_bound[1]));
  CHECK(gradient.expected("dscale").error_bound[2] < 1e-30);
  CHECK(gradient.expected("dx").error_bound[2] < 1e-30);
}

TEST_CASE("a value is unspecified where an inner result overflows, though the answer does not") {
  const std::string softmax =
      R"("op": "softmax_grad", "inputs": {"x": {"values": [0, -200]}, "dy": {"values": )";
  CHECK(verdict(softmax + "[2e38, -2e38]}}", {0, NAN}) == "pass");
  CHECK(verdict(softmax + "[2e30, -2e30]}}", {0, NAN}) == "fail");

  // With its only value unspecified, a verdict is inconclusive.
  const std::string biased = R"("op": "rms_norm", "inputs": {"x": {"values": [1, 0, 0, 0]},
      "bias": {"values": [-2e38, 0, 0, 0]}, "scale": {"values": )";
  CHECK(verdict(biased + "[2e38]}}", {INFINITY, 0, 0, 0}) == "inconclusive");
  CHECK(verdict(biased + "[1e38]}}", {INFINITY, 0, 0, 0}) == "fail");

  const auto inferred = [](const std::string& mean, const std::string& variance) {
    return verdict(R"("op": "batch_norm", "inputs": {"x": {"values": [[2e38]]},
        "scale": {"values": [1]}, "mean": {"values": [)" +
                       mean + R"(]}, "variance": {"values": [)" + variance + "]}}",
                   {INFINITY});
  };
  // x - mean overflows.
  CHECK(inferred("-2e38", "100") == "inconclusive");
  CHECK(inferred("-1e38", "100") == "fail");
  // x / deviation does, where the mean is subtracted last.
  CHECK(inferred("1e38", "0.25") == "inconclusive");
  CHECK(inferred("1e38", "1") == "fail");
}

TEST_CASE("the loss's gradient is unspecified at an infinite dy, and at a NaN in an ignored row") {
  const std::string keys = R"("op": "softmax_cross_entropy_grad",
      "attrs": {"reduction": "none", "ignore_index": 1}, "inputs": {"labels": {"values": [0, 1, 0, 1]},
      "x": {"values": [[0, 0], ["nan", 0], ["nan", 0], [0, 0]]}, "dy": {"values": ["inf", 1, 1, 1]}})";
  CHECK(verdict(keys, {-INFINITY, INFINITY, 0, 0, NAN, NAN, 0, 0}) == "pass");
  CHECK(verdict(keys, {NAN, NAN, NAN, NAN, NAN, NAN, 0, 0}) == "pass");
  CHECK(verdict(keys, {NAN, NAN, 0, 0, 0, 0, 0, 0}) == "fail");
  CHECK(verdict(keys, {NAN, NAN, 0, 0, NAN, NAN, NAN, NAN}) == "fail");
}

TEST_CASE("a norm's dscale shares the errors of its rows' moments") {
  // As if the scale of the only row were out by so many deviations.
  const Sample one_row(R"("op": "rms_norm_grad", "inputs": {
      "x": {"shape": [2000]}, "dy": {"shape": [2000]}, "scale": {"shape": [2000]}})");
  CHECK(verdict_with_larger(one_row, "dscale", 3) == Verdict::pass);
  CHECK(verdict_with_larger(one_row, "dscale", 7) == Verdict::fail);

  // The errors of 400 equal rows add up to 400 times one row's, not 20 times.
  const auto deviation = [](const std::string& rows) {
    const std::string equal = R"({"fill": {"constant": 0.1}, "shape": [)" + rows + ", 3]}";
    return Sample(R"("op": "layer_norm_grad", "inputs": {"scale": {"shape": [3]}, "x": )" + equal +
                  R"(, "dy": )" + equal + "}")
        .expected("dscale")
        .deviation[0];
  };
  CHECK(deviation("400") > 200 * deviation("1"));
}

TEST_CASE("equal arguments share a function's error, whatever it is multiplied by") {
  const auto shifted = [](const std::string& op, const std::string& fill, double deviations) {
    const Sample sample(op + R"(, "inputs": {"dy": {"shape": [2000]},
        "x": {"shape": [2000], "fill": )" +
                        fill + "}}");
    return verdict_with_larger(sample, sample.problem.outputs.begin()->first, deviations);
  };
  const std::string own = R"("op": "own", "formula": )";
  for (const std::string& op :
       {std::string(R"("op": "gelu_grad")"), own + R"j("y = dy * erf(x / 2)")j",
        own + R"j("y = gelu_grad(x, dy=dy)")j",
        std::string(R"("op": "gelu", "epilogue": [{"op": "mul", "input": "dy"}])")}) {
    CAPTURE(op);
    CHECK(shifted(op, R"({"constant": 0.1})", 3) == Verdict::pass);
    CHECK(shifted(op, R"({"constant": 0.1})", 9) == Verdict::fail);
    CHECK(shifted(op, R"({"normal": [0.1, 0.01]})", 3) == Verdict::fail);
  }
}

TEST_CASE("the square of a mean's error is part of the variance") {
  // Summed in order, these values have a mean that is 8e-7 short: nearly the root of epsilon.
  const Sample sample(R"("op": "layer_norm_grad", "attrs": {"epsilon": 1e-12}, "inputs": {
      "x": {"shape": [881], "fill": {"constant": 0.1}}, "dy": {"shape": [881]},
      "scale": {"shape": [881]}})");
  float sum = 0;
  for (int i = 0; i < 881; ++i) sum += 0.1F;
  const double error = sum / 881 - 0.1F;
  Expected dx = sample.expected("dx");
  for (double& value : dx.value) value /= std::sqrt(1 + error * error / 1e-12);
  Tensors outputs = sample.ideal_outputs();
  outputs.at("dx").store(0, dx.value);
  CHECK_FALSE(is_wrong(sample.judged_outputs(outputs).verdict));
}

TEST_CASE("a budget that all zeros would meet is inconclusive") {
  const Sample sample(
      R"("op": "layer_norm", "inputs": {"x": {"shape": [4, 4096], "fill": {"normal": [1e6, 1]}},
                         "scale": {"shape": [4096]}})");
  CHECK(name_of(sample.judged_outputs(sample.ideal_outputs()).verdict) == "inconclusive");
}

TEST_CASE("pools") {
  const std::string x = "[[[-1, -2, -3, -4]]]";
  const std::string window = R"("kernel_shape": 3, "strides": 2, "pads": [1, 1], "ceil_mode": 1)";
  check_answer(unary("max_pool", x, window), {-1, -2, -4});
  check_answer(unary("average_pool", x, window), {-1.5, -3, -4});
  check_answer(unary("average_pool", x, window + R"(, "count_include_pad": 1)"), {-1, -3, -2});
  check_answer(unary("max_pool", R"([[[1, "-inf", "nan", "-inf"]]])",
                     R"("kernel_shape": 2, "dilations": 2)"),
               {NAN, -INFINITY});
  check_answer(R"("op": "max_pool_grad", "attrs": {"kernel_shape": 2},
      "inputs": {"x": {"values": [[[5, 5, 1]]]}, "dy": {"values": [[[2, 3]]]}})",
               {2, 3, 0});
}

TEST_CASE("reductions") {
  const std::string x = "[[1, 2, 3], [4, 5, 9]]";
  check_answer(unary("reduce_sum", x), {24});
  check_answer(unary("reduce_mean", x, R"("axes": -1)"), {2, 6});
  check_answer(unary("reduce_max", x, R"("axes": 0, "keepdims": 0)"), {4, 5, 9});
  check_answer(unary("reduce_sum", "[1, 2]", R"("noop_with_empty_axes": 1)"), {1, 2});
  check_answer(unary("reduce_sum", "[[], []]", R"("axes": 1)"), {0, 0});
  check_answer(unary("reduce_max", "[[], []]", R"("axes": 1)"), {-INFINITY, -INFINITY});
}

TEST_CASE(
    "attention is causal from the top left, groups neighbouring heads, and gives a masked row "
    "zeros") {
  const std::string zeros =
      R"("q": {"shape": [1, 4, 2, 1], "fill": {"constant": 0}}, "k": {"shape": [1, 2, 3, 1]},
                               "v": {"shape": [1, 2, 3, 1], "values": [1, 3, 8, 10, 30, 80]})";
  check_answer(R"("op": "attention", "attrs": {"is_causal": true}, "inputs": {)" + zeros + "}",
               {1, 2, 1, 2, 10, 20, 10, 20});
  check_answer(
      R"("op": "attention", "inputs": {"mask": {"values": [[0], ["-inf"]]}, )" + zeros + "}",
      {4, 0, 4, 0, 40, 0, 40, 0});
}

TEST_CASE("an epilogue applies its steps in order") {
  check_answer(R"("op": "mul", "epilogue": [{"op": "add", "input": "r"}, {"op": "relu"}],
      "inputs": {"a": {"values": [1, 2]}, "b": {"values": 3}, "r": {"values": -4}})",
               {0, 2});
}

TEST_CASE("on any generated problem, the rounded reference passes") {
  const Variety variety = {{DType::f32, DType::f16, DType::bf16}, true, true, true};
  for (const std::string& op : op_names()) {
    for (uint64_t seed = 1; seed <= 25; ++seed) {
      const Sample sample(generated_case(*find_op(op), seed, variety));
      const Judged finding = sample.judged_outputs(sample.ideal_outputs());
      INFO(canonical_key(sample.problem) << "\n" << finding.message);
      REQUIRE(finding.verdict != Verdict::fail);
    }
  }
}

// One axis of Winograd's F(4,3), in f32: four outputs from six inputs.
std::array<float, 4> winograd(const std::array<float, 6>& d, const std::array<float, 3>& g) {
  const std::array<float, 6> m = {
      (4 * d[0] - 5 * d[2] + d[4]) * (g[0] / 4),
      (d[3] + d[4] - 4 * (d[1] + d[2])) * (-(g[0] + g[1] + g[2]) / 6),
      (d[4] - d[3] + 4 * (d[1] - d[2])) * (-(g[0] - g[1] + g[2]) / 6),
      (d[4] - d[2] + 2 * (d[3] - d[1])) * (g[0] / 24 + g[1] / 12 + g[2] / 6),
      (d[4] - d[2] - 2 * (d[3] - d[1])) * (g[0] / 24 - g[1] / 12 + g[2] / 6),
      (4 * d[1] - 5 * d[3] + d[5]) * g[2]};
  return {m[0] + m[1] + m[2] + m[3] + m[4], m[1] - m[2] + 2 * (m[3] - m[4]),
          m[1] + m[2] + 4 * (m[3] + m[4]), m[1] - m[2] + 8 * (m[3] - m[4]) + m[5]};
}

TEST_CASE("Winograd's algorithm fails until it is declared, and the message says so") {
  const std::string keys =
      R"("op": "conv", "inputs": {"x": {"shape": [1, 1, 1026], "fill": {"lognormal": [0, 2]}},
                              "w": {"shape": [1, 1, 3]}})";
  const Sample sample(keys);
  const float* x = sample.inputs.at("x").data<float>();
  const float* w = sample.inputs.at("w").data<float>();
  Values y;
  for (const float* d = x; d < x + 1024; d += 4) {
    std::ranges::copy(winograd({d[0], d[1], d[2], d[3], d[4], d[5]}, {w[0], w[1], w[2]}),
                      std::back_inserter(y));
  }
  CHECK_THAT(sample.judged(y).message, says(R"({"winograd_tile": 4})"));
  CHECK(verdict(keys + R"(, "arithmetic": {"winograd_tile": 4})", y) == "pass");
  y[500] *= 1.01;
  CHECK(verdict(keys + R"(, "arithmetic": {"winograd_tile": 4})", y) == "fail");
}

}  // namespace
}  // namespace ulpgate::test
