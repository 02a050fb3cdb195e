// What a failure's message names, and what it must not.
#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <numeric>

#include "common/catch.h"
#include "common/sample.h"

namespace ulpgate::test {
namespace {

using Values = std::vector<double>;

// The same inputs for an op, and for a kernel that is given by its formula.
struct Exercise {
  std::string op;
  std::string keys;

  Sample sample(const std::string& more = "") const {
    return Sample(fmt::format(R"("op": "{}", {}{}{})", op, keys, more.empty() ? "" : ", ", more));
  }

  Tensors outputs_of(const std::string& formula) const {
    return Sample(fmt::format(R"("op": "mine", "formula": {}, {})", json_line(formula), keys))
        .ideal_outputs();
  }

  Judged judged(const std::string& formula, const std::string& more = "") const {
    return sample(more).judged_outputs(outputs_of(formula));
  }
};

std::string inputs(const std::string& dtype, const std::string& list) {
  return fmt::format(R"("dtypes": "{}", "inputs": {{{}}})", dtype, list);
}

std::string declaring(const std::string& arithmetic) { return "\"arithmetic\": " + arithmetic; }

void check_bug(const Judged& judged, const std::string& cause) {
  CHECK(judged.verdict == Verdict::fail);
  CHECK_THAT(judged.message, says(cause) && !says("\"arithmetic\"") && !says("smallest tolerance"));
}

void check_rounding(const Exercise& task, const std::string& formula,
                    const std::string& arithmetic) {
  CHECK_THAT(task.judged(formula).message, says(declaring(arithmetic)));
  CHECK(task.judged(formula, declaring(arithmetic)).verdict == Verdict::pass);
}

Exercise product(const std::string& dtype) {
  return {"matmul", inputs(dtype, R"("a": {"shape": [8, 256]}, "b": {"shape": [256, 32]})")};
}

Exercise norm(const std::string& op, const std::string& dtype, const std::string& fill) {
  return {op, inputs(dtype, fmt::format(R"("x": {{"shape": [16, 768], "fill": {}}},
                                           "scale": {{"shape": [768]}})",
                                        fill))};
}

const std::string standard = R"({"normal": [0, 1]})";
const std::string centred = "c = x - mean(x, axis=-1, keepdims=True)\n";

TEST_CASE("a wrong epsilon is described and named, and gets no declaration") {
  const Exercise task = norm("rms_norm", "bf16", R"({"normal": [0, 0.028]})");
  const Judged judged =
      task.judged("y = x * rsqrt(mean(x * x, axis=-1, keepdims=True) + 1e-5) * scale",
                  R"("attrs": {"epsilon": 1e-6})");
  check_bug(judged, "every value is 0.6% small");
  CHECK_THAT(judged.message, says(R"("epsilon": 1e-05)"));
  // One that no list of usual values has.
  check_bug(task.judged("y = x * rsqrt(mean(x * x, axis=-1, keepdims=True) + 1.7e-5) * scale"),
            "every value is 0.4% small");
}

TEST_CASE("a truncated output is named, and fails under any declaration") {
  for (const std::string dtype : {"bf16", "f16"}) {
    const Exercise task = product(dtype);
    Values y = task.sample().expected().value;
    const int digits = info_of(type_named(dtype)).digits;
    for (double& value : y) {
      const int shift = digits - 1 - std::ilogb(value);
      value = std::ldexp(std::trunc(std::ldexp(value, shift)), -shift);
    }
    for (const std::string& arithmetic :
         Words{"{}", fmt::format(R"({{"intermediates": "{}"}})", dtype),
               fmt::format(R"({{"may_round": {{"partial_sums": "{}"}}}})", dtype)})
      check_bug(task.sample(declaring(arithmetic)).judged(y), "truncated");
  }
}

TEST_CASE("a declared rounding of a row's scale is never taken for truncation") {
  for (int seed = 1; seed <= 40; ++seed) {
    const Exercise task = {
        "rms_norm", inputs("bf16", R"("x": {"shape": [1, 4096]}, "scale": {"shape": [4096]})") +
                        fmt::format(R"(, "seeds": [{}])", seed)};
    CHECK(task.judged("y = x * cast(rsqrt(mean(x * x) + 1e-5), 'bf16') * scale",
                      declaring(R"({"may_round": {"inv_std_dev": "bf16"}})"))
              .verdict == Verdict::pass);
  }
}

TEST_CASE("a rounded output is named, and is no declaration") {
  check_bug(product("f32").judged("y = cast(a @ b, 'f16')"), "y is its answer rounded to f16");
}

TEST_CASE("an output of ones is not blamed on a narrow type") {
  const Judged judged = norm("layer_norm", "f32", standard).judged("y = x * 0 + 1");
  CHECK_THAT(judged.message, says("a wrong formula") && !says("fits in"));
}

TEST_CASE("a missing or a repeated term is found") {
  check_bug(product("f32").judged("y = a[:, :-1] @ b[:-1]"),
            "sums of 256 terms that lack the last");
  check_bug(product("f32").judged("y = a @ b + a[:, 37:38] * b[37]"), "the one at index 37 twice");
  check_bug(product("f32").judged("y = a @ b - a[:, 90:91] * b[90]"), "lack the one at index 90");

  const Sample loss(R"("op": "softmax_cross_entropy", "attrs": {"reduction": "none"},
      "inputs": {"x": {"shape": [8, 8192]}, "labels": {"shape": [8], "fill": {"integers": [0, 8000]}}})");
  Values y;
  for (int64_t row = 0; row < 8; ++row) {
    const Values x = loss.inputs.at("x").load(row * 8192, 8191);
    double total = 0;
    for (const double logit : x) total += std::exp(logit);
    y.push_back(std::log(total) - x[static_cast<size_t>(loss.inputs.at("labels").at(row))]);
  }
  check_bug(loss.judged(y), "sums of 8,192 terms that lack the last");
}

TEST_CASE("a variance that cancels is named") {
  const Sample sample = norm("layer_norm", "f32", R"({"normal": [100, 1]})").sample();
  Values y;
  for (int64_t row = 0; row < 16; ++row) {
    const Values x = sample.inputs.at("x").load(row * 768, 768);
    const auto mean = static_cast<float>(std::accumulate(x.begin(), x.end(), 0.0) / 768);
    const auto squares =
        static_cast<float>(std::inner_product(x.begin(), x.end(), x.begin(), 0.0) / 768);
    for (int64_t i = 0; i < 768; ++i)
      y.push_back((x[i] - mean) / std::sqrt(squares - mean * mean + 1e-5) *
                  sample.inputs.at("scale").at(i));
  }
  check_bug(sample.judged(y), "cancellation");
}

TEST_CASE("other conventions are named") {
  const Exercise layer = norm("layer_norm", "f32", standard);
  check_bug(layer.judged(centred +
                         "y = c * rsqrt(sum(c * c, axis=-1, keepdims=True) / 767 + 1e-5) * scale"),
            "an unbiased variance");
  const Exercise gelu = {"gelu", inputs("f32", R"("x": {"shape": [512]})")};
  check_bug(gelu.judged("y = gelu(x, approximate='tanh')"), R"("approximate": "tanh")");
}

TEST_CASE("another causal alignment is named, and the exact first row is no place") {
  const Exercise task = {"attention", inputs("f32", R"("q": {"shape": [1, 2, 16, 8]},
      "k": {"shape": [1, 2, 24, 8]}, "v": {"shape": [1, 2, 24, 8]})")};
  const std::string causal = R"("attrs": {"is_causal": true})";
  const Judged aligned = task.sample(causal).judged_outputs(
      task.sample(R"("attrs": {"is_causal": true, "causal_alignment": "bottom_right"})")
          .ideal_outputs());
  check_bug(aligned, R"("causal_alignment": "bottom_right")");
  CHECK_THAT(aligned.message, !says("indexing"));

  const Judged scaled = task.sample(causal).judged_outputs(
      task.sample(R"("attrs": {"is_causal": true, "scale": 0.36})").ideal_outputs());
  CHECK(scaled.verdict == Verdict::fail);
  CHECK_THAT(scaled.message, !says("where") && !says("\"arithmetic\""));
}

TEST_CASE("split-K gets partial_sums, however it is split") {
  for (const int split : {128, 80}) {
    check_rounding(
        product("f16"),
        fmt::format("y = cast(a[:, :{0}] @ b[:{0}], 'f16') + cast(a[:, {0}:] @ b[{0}:], 'f16')",
                    split),
        R"({"may_round": {"partial_sums": "f16"}})");
  }
}

// Two products, with an operand between them that no input holds.
Exercise two_layers(const std::string& dtype) {
  return {"layers", inputs(dtype, R"("x": {"shape": [8, 48]}, "w": {"shape": [48, 256]},
                                     "v": {"shape": [256, 32]})")};
}

const std::string layers_formula = R"json("formula": "y = tanh(x @ w / 8) @ v")json";

TEST_CASE("a formula's product is tried with a missing term and in parts") {
  const Exercise task = two_layers("f16");
  const std::string hidden = "h = tanh(x @ w / 8)\n";
  check_bug(task.judged(hidden + "y = h[:, :255] @ v[:255]", layers_formula),
            "sums of 256 terms that lack the last");
  CHECK_THAT(
      task.judged(
              hidden + "y = cast(h[:, :128] @ v[:128], 'f16') + cast(h[:, 128:] @ v[128:], 'f16')",
              layers_formula)
          .message,
      says("the reference gives these values with partial_sums rounded to f16"));
}

TEST_CASE("a formula's computed factors are tried in TF32, whatever their range") {
  const std::string kernel =
      "h = tanh(cast(x, 'f16') @ cast(w, 'f16') / 8)\n"
      "y = cast(h, 'f16') @ cast(v, 'f16') / 1048576";
  const std::string tiny = R"json("formula": "y = (tanh(x @ w / 8) / 1048576) @ v")json";
  CHECK_THAT(two_layers("f32").judged(kernel, tiny).message,
             says("the reference gives these values with inputs rounded to tf32"));
}

TEST_CASE("a rounded value is found behind a coarse output") {
  const Exercise task = {"quantise", inputs("f32", R"("x": {"shape": [16, 512]})") +
                                         R"(, "outputs": {"y": {"dtype": "f8e4m3"}})"};
  const std::string formula =
      R"json("formula": ["s = max(abs(x), axis=-1, keepdims=True) / 400", "y = x / s"])json";
  CHECK_THAT(task.judged("y = x / cast(max(abs(x), axis=-1, keepdims=True) / 400, 'bf16')", formula)
                 .message,
             says(declaring(R"({"may_round": {"s": "bf16"}})")));
}

TEST_CASE("a single value at its wrong neighbour is not blamed on a rounded scale") {
  // In bf16 the scale is 1, which takes 100.6 to 101. With 1.003 it is 100.3.
  const auto message = [](const std::string& x, const Values& y) {
    return Sample(fmt::format(R"("op": "relu", "outputs": {{"y": {{"dtype": "i8", "scale": "s"}}}},
        "inputs": {{"x": {{"values": {}}}, "s": {{"values": 1.003}}}})",
                              x))
        .judged(y)
        .message;
  };
  CHECK_THAT(message("[100.6, 1, 2]", {101, 1, 2}), says("1 of 3") && !says("cause"));
  CHECK_THAT(message("[100.6, 90.6, 80.6]", {101, 91, 81}), says("s rounded to bf16"));
}

TEST_CASE("a rounding gets the narrowest declaration that applies to its op") {
  check_rounding(product("f32"), "y = cast(a, 'bf16') @ cast(b, 'bf16')", R"({"inputs": "bf16"})");
  const Exercise task = norm("rms_norm", "bf16", standard);
  const std::string scale = "s = rsqrt(mean(x * x, axis=-1, keepdims=True) + 1e-5)\n";
  check_rounding(task, scale + "y = cast(x * s, 'bf16') * scale",
                 R"({"may_round": {"normalized": "bf16"}})");
  check_rounding(task, scale + "y = x * cast(s, 'bf16') * scale",
                 R"({"may_round": {"inv_std_dev": "bf16"}})");
  // No tensor core computes this.
  const Exercise softmax = {"softmax", inputs("f32", R"("x": {"shape": [8, 64]})")};
  check_bug(softmax.judged("y = softmax(cast(x, 'f16'), axis=-1)"), "x rounded to f16");
}

TEST_CASE("a narrow or a stalled accumulator is not called indexing") {
  const Sample columns(R"("op": "reduce_sum", "dtypes": "bf16", "attrs": {"axes": [0]},
      "inputs": {"x": {"shape": [4096, 16], "fill": {"uniform": [0, 1]}}})");
  Values sums(16);
  for (int64_t i = 0; i < int64_t{4096} * 16; ++i)
    sums[i % 16] = round_to(DType::bf16, sums[i % 16] + columns.inputs.at("x").at(i));
  check_bug(columns.judged(sums), "a narrow accumulator, rounded to bf16 after every term");
  CHECK_THAT(columns.judged(sums).message, !says("indexing"));

  const Sample ones(R"("op": "reduce_sum",
      "inputs": {"x": {"shape": [20000000], "fill": {"constant": 1}}})");
  const Judged stalled = ones.judged({0x1p24});
  check_bug(stalled, "stalls");
  CHECK_THAT(stalled.message, !says("indexing"));
}

TEST_CASE("errors are given in the output's ulps, and never as more bits than it has") {
  const Judged judged = product("bf16").judged("y = cast(a @ b, 'f8e4m3')");
  CHECK_THAT(judged.message, says("ulps of bf16: about 4 bits of precision lost"));
}

TEST_CASE("a pass says when its budget admits large errors") {
  const auto of_a_row = [](int64_t length) {
    const Sample sample(fmt::format(
        R"("op": "layer_norm", "inputs": {{"x": {{"shape": [1, {0}]}}, "scale": {{"shape": [{0}]}}}})",
        length));
    return sample.judged_outputs(sample.ideal_outputs());
  };
  CHECK(of_a_row(4096).admitted == 0);
  // Welford's method in 8 lanes is out by 4e-4 there.
  CHECK(of_a_row(10'000'000).admitted > 4e-4);
}

TEST_CASE("an f64 kernel may hold its attributes in f32, as ONNX does") {
  const Exercise task = norm("layer_norm", "f64", R"({"normal": [0, 0.01]})");
  const auto with_epsilon = [&](double epsilon) {
    const Sample kernel = task.sample(fmt::format(R"("attrs": {{"epsilon": {}}})", epsilon));
    return task.sample().judged_outputs(kernel.ideal_outputs()).verdict;
  };
  CHECK(with_epsilon(1e-5F) == Verdict::pass);
  CHECK(with_epsilon(1e-5) == Verdict::pass);
  CHECK(with_epsilon(1.0000001e-5) == Verdict::fail);
}

}  // namespace
}  // namespace ulpgate::test
