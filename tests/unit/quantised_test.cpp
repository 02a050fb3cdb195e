// How mixed types, scales and coarse outputs are judged.
#include <fmt/format.h>

#include "cases/generate.h"
#include "common/catch.h"
#include "common/sample.h"
#include "ops/probe.h"
#include "tensor/digest.h"

namespace ulpgate::test {
namespace {

using Values = std::vector<double>;

std::string verdict(const Sample& sample, const Values& y) {
  return name_of(sample.judged(y).verdict);
}

// x as an output with these keys; `more` are further inputs.
Sample quantising(const std::string& x, const std::string& y, const std::string& more = "") {
  return Sample(fmt::format(
      R"("op": "add", "inputs": {{"a": {{"values": {}}}, "b": {{"values": 0}}{}}}, "outputs": {{"y": {{{}}}}})",
      x, more, y));
}

TEST_CASE("an op sees (value - zero point) * scale, by tensor, channel, group and partial block") {
  const auto seen = [](const std::string& keys, const std::string& parameters) {
    return Sample(
               R"("op": "relu", "inputs": {"x": {"values": [[4, 5, 6, 7], [8, 9, 10, 11]], "dtype": "u4", "scale": "s")" +
               keys + "}, " + parameters + "}")
        .expected()
        .value;
  };
  CHECK(seen("", R"("s": {"values": 0.5})") == Values{2, 2.5, 3, 3.5, 4, 4.5, 5, 5.5});
  CHECK(seen("", R"("s": {"values": [[1], [10]]})") == Values{4, 5, 6, 7, 80, 90, 100, 110});
  CHECK(seen(R"(, "zero_point": "z")",
             R"("s": {"values": [[1, 2]]}, "z": {"values": [[4, 1]], "dtype": "u4"})") ==
        Values{0, 1, 10, 12, 4, 5, 18, 20});
  CHECK(seen(R"(, "block": [2, 3])", R"("s": {"values": [[1, 2]]})") ==
        Values{4, 5, 6, 14, 8, 9, 10, 22});
  CHECK(
      seen("",
           R"("s": {"values": [[1], [2]], "dtype": "f8e4m3", "scale": "g"}, "g": {"values": 3})") ==
      Values{12, 15, 18, 21, 48, 54, 60, 66});
}

TEST_CASE("sums of integers are judged exactly, beyond what f32 holds") {
  const Sample sums(R"("op": "matmul", "outputs": {"y": {"dtype": "i32"}}, "inputs": {
      "a": {"shape": [1, 4099], "dtype": "u8", "fill": {"constant": 255}},
      "b": {"shape": [4099], "dtype": "i8", "fill": {"constant": 127}}})");
  CHECK(verdict(sums, {132746115}) == "pass");
  CHECK(verdict(sums, {132746114}) == "fail");
  const Sample added(
      R"("op": "add", "dtypes": "i32", "inputs": {"a": {"values": [2000000001, 2000000000]}, "b": {"values": [2, 2000000000]}})");
  CHECK(verdict(added, {2000000004, 0}) == "fail");
  const Sample wide(R"("op": "matmul", "dtypes": "i32",
      "inputs": {"a": {"values": [1073741825, 1073741824]}, "b": {"values": [1073741825, -1073741826]}})");
  CHECK((verdict(wide, {1}) == "pass" && verdict(wide, {0}) == "fail"));
  // The second overflows, where kernels wrap or saturate.
  CHECK(verdict(added, {2000000003, -294967296}) == "pass");
  CHECK(added.judged({2000000003, 0}).unlimited == 1);
}

TEST_CASE("an exact tie goes to even, and one that noise reaches may go either way") {
  const Sample exact =
      quantising("[1.25, 0.75, 5]", R"("dtype": "i8", "scale": "s")", R"(, "s": {"values": 0.5})");
  CHECK(verdict(exact, {2, 2, 10}) == "pass");
  CHECK_THAT(exact.judged({3, 2, 10}).message,
             says("y[0] = 3, expected 2") && says("ties go to even"));
  const Sample near = quantising("[0.25, 0.2501, 5]", R"("dtype": "i8", "scale": "s")",
                                 R"(, "s": {"values": 0.1})");
  CHECK(verdict(near, {2, 3, 50}) == "pass");
  CHECK(verdict(near, {3, 3, 50}) == "pass");
  CHECK(verdict(near, {3, 2, 50}) == "fail");
  const Sample odd = quantising("[0.5, 1.5]", R"("dtype": "u8", "zero_point": "z")",
                                R"(, "z": {"values": 3, "dtype": "u8"})");
  CHECK(verdict(odd, {3, 5}) == "pass");
  CHECK_THAT(odd.judged({4, 4}).message, says("before a zero point is added"));
  const Sample bytes(R"("op": "matmul", "outputs": {"y": {"dtype": "i8", "scale": "s"}},
      "inputs": {"a": {"values": [[1]], "dtype": "i8"}, "b": {"values": [[1, 3, 5]], "dtype": "i8"}, "s": {"values": 2}})");
  CHECK_THAT(bytes.judged({1, 2, 3}).message, says("is a tie") && !says("saturated"));
  const Sample product(R"("op": "matmul", "outputs": {"y": {"dtype": "f8e4m3"}},
      "inputs": {"a": {"values": [[4, 1], [4, 3]], "dtype": "f8e4m3"}, "b": {"values": [4, 1], "dtype": "f4e2m1"}})");
  CHECK(verdict(product, {16, 20}) == "pass");
  CHECK(verdict(product, {18, 20}) == "fail");
}

TEST_CASE("a coarse output saturates, and what it cannot hold is unspecified") {
  const Sample bytes = quantising(R"([200, -1e9, "inf", "nan", 3])", R"("dtype": "i8")");
  CHECK(verdict(bytes, {127, -128, 127, 99, 3}) == "pass");
  CHECK(verdict(bytes, {126, -128, 127, 0, 3}) == "fail");
  CHECK_THAT(bytes.judged({-56, -128, 127, 0, 3}).message, says("it must saturate"));
  const Sample floats = quantising(R"([1e6, "inf", "nan", 3])", R"("dtype": "f8e5m2")");
  CHECK(verdict(floats, {57344, 57344, NAN, 3}) == "pass");
  CHECK(verdict(floats, {57344, INFINITY, NAN, 3}) == "pass");
  CHECK(verdict(floats, {INFINITY, INFINITY, NAN, 3}) == "fail");
  CHECK(verdict(floats, {57344, INFINITY, 0, 3}) == "fail");
  const Sample beyond_f32(
      R"("op": "exp", "inputs": {"x": {"values": [0, 100]}}, "outputs": {"y": {"dtype": "f8e5m2"}})");
  CHECK(
      (verdict(beyond_f32, {1, INFINITY}) == "pass" && verdict(beyond_f32, {1, 57344}) == "pass"));
  CHECK(verdict(quantising(R"(["nan", "nan"])", R"("dtype": "i8")"), {0, 0}) == "inconclusive");
}

TEST_CASE("an integer's ulp is 1") {
  for (const char* type : {"i4", "i8", "u8", "i32", "i64"}) {
    const Sample sample(fmt::format(
        R"("op": "relu", "dtypes": "{}", "tolerance": {{"ulps": 1}}, "inputs": {{"x": {{"values": [3, 5]}}}})",
        type));
    CHECK((verdict(sample, {4, 4}) == "pass" && verdict(sample, {5, 5}) == "fail"));
  }
}

TEST_CASE("a value and its zero point may be scaled apart, and a dequantised bias may be rounded") {
  const Sample apart(
      R"("op": "relu", "inputs": {"x": {"values": [201, 202, 203, 255], "dtype": "u8", "scale": "s", "zero_point": "z"},
      "s": {"values": 0.013}, "z": {"values": 200}})");
  Values y;
  for (const float stored : {201.F, 202.F, 203.F, 255.F})
    y.push_back(stored * 0.013F - 200 * 0.013F);
  CHECK(verdict(apart, y) == "pass");
  const Sample biased(R"("op": "matmul", "arithmetic": {"may_round": {"dequantized": "bf16"}},
      "inputs": {"a": {"values": [1]}, "b": {"values": [[0.5]]}, "bias": {"values": [77], "dtype": "i8", "scale": "s"}, "s": {"values": 0.017}})");
  CHECK(verdict(biased, {0.5 + BFloat16(77 * 0.017)}) == "pass");
}

TEST_CASE("a scale that hides the answer is not green, and one that saturates it says so") {
  const std::string y = R"("dtype": "u8", "scale": "s", "zero_point": "z")";
  const Judged hidden =
      quantising("[1, -2, 3]", y, R"(, "s": {"values": 100}, "z": {"values": 128})")
          .judged({128, 128, 128});
  CHECK(hidden.verdict == Verdict::inconclusive);
  CHECK_THAT(hidden.message, says("every answer rounds to 128"));
  CHECK_THAT(quantising("[1, -2, 3]", y, R"(, "s": {"values": 0.001}, "z": {"values": 128})")
                 .judged({255, 0, 255})
                 .message,
             says("3 of 3 values of y saturate"));
}

TEST_CASE("the accumulator follows the tensors") {
  const auto accumulator = [](const std::string& op, const std::string& a, const std::string& b,
                              const std::string& y) {
    return name_of(accumulator_of(
        Sample(
            fmt::format(
                R"("op": "{}", "inputs": {{"a": {{"shape": [2], "dtype": "{}"}}, "b": {{"shape": [2], "dtype": "{}"}}}}, "outputs": {{"y": {{"dtype": "{}"}}}})",
                op, a, b, y))
            .problem));
  };
  CHECK(accumulator("matmul", "f64", "f64", "f64") == "f64");
  CHECK(accumulator("matmul", "f64", "f32", "f32") == "f32");
  CHECK(accumulator("matmul", "bf16", "i4", "f32") == "f32");
  CHECK(accumulator("matmul", "u8", "i8", "f32") == "i64");
}

TEST_CASE("may_round allows the dequantised operand's rounding, and not the other's") {
  const std::string keys =
      R"("op": "matmul", "inputs": {"a": {"shape": [8, 256], "fill": {"normal": [4, 1]}},
      "b": {"shape": [256, 32], "dtype": "i4", "scale": "s"}, "s": {"shape": [2, 32]}})";
  const Sample plain(keys);
  const Sample declared(keys + R"(, "arithmetic": {"may_round": {"dequantized": "bf16"}})");
  const auto with_rounded = [&](const std::string& name) {
    Context context = plain.context();
    const Tensor& seen = context.inputs.at(name);
    context.inputs.at(name) = Tensor::of(DType::bf16, seen.shape(), seen.load(0, seen.count()));
    return reference_outputs(context);
  };
  CHECK(declared.judged_outputs(with_rounded("b")).verdict == Verdict::pass);
  CHECK_THAT(plain.judged_outputs(with_rounded("b")).message,
             says(R"("may_round": {"dequantized": "bf16"})"));
  const Sample unscaled(R"("op": "matmul", "arithmetic": {"may_round": {"dequantized": "bf16"}},
      "inputs": {"a": {"shape": [8, 256], "fill": {"normal": [4, 1]}}, "b": {"shape": [256, 32], "dtype": "i4"}})");
  CHECK(unscaled.expected().deviation.front() < 1e-3);
}

TEST_CASE("a kernel may take the zero points off after its sums") {
  const Sample sample(
      R"("op": "matmul", "inputs": {"a": {"shape": [4, 2048], "fill": {"normal": [3, 1]}},
      "b": {"shape": [2048, 16], "dtype": "u4", "scale": "s", "zero_point": "z"},
      "s": {"values": 0.013}, "z": {"values": 8, "dtype": "u4"}})");
  Values y;
  for (int64_t i = 0; i < 64; ++i) {
    float stored = 0;
    float activations = 0;
    for (int64_t k = 0; k < 2048; ++k) {
      const float a = sample.inputs.at("a").data<float>()[i / 16 * 2048 + k];
      stored += a * static_cast<float>(sample.inputs.at("b").at(k * 16 + i % 16));
      activations += a;
    }
    y.push_back((stored - 8 * activations) * 0.013F);
  }
  const Judged judged = sample.judged(y);
  CHECK((judged.verdict == Verdict::pass && judged.error.rms > 3));
  for (double& value : y) value = Float16(value);
  CHECK(verdict(sample, y) == "fail");
}

TEST_CASE("in every type, the rounded reference passes, on the case's data and on the probe's") {
  int64_t probes = 0;
  for (const DType dtype : sdk::all_types()) {
    for (const std::string op : {"matmul", "conv", "matmul_grad", "attention", "add", "rms_norm"}) {
      for (uint64_t seed = 1; seed <= 4; ++seed) {
        CAPTURE(name_of(dtype), op, seed);
        const Sample sample(
            generated_case(*find_op(op), seed, {.dtypes = {dtype}, .odd_forms = true}));
        CHECK(sample.judged_outputs(sample.ideal_outputs()).verdict != Verdict::fail);
        if (!has_probe(sample.problem, {})) continue;
        fill_probe(sample.problem, sample.inputs, seed);
        CHECK(sample.probed(sample.ideal_outputs()).verdict != Verdict::fail);
        ++probes;
      }
    }
  }
  CHECK(probes > 150);
}

TEST_CASE("the probe's operands are whole numbers, and none is zero") {
  const Sample sample(R"("op": "matmul", "inputs": {
      "a": {"shape": [8, 64], "dtype": "u8"},
      "b": {"shape": [64, 8], "dtype": "u4", "scale": "s", "zero_point": "z"},
      "s": {"shape": [4, 8], "dtype": "f8e8m0"}, "z": {"shape": [4, 8], "dtype": "u4"}})");
  fill_probe(sample.problem, sample.inputs, 1);
  const Context context = sample.context();
  for (const char* name : {"a", "b"}) {
    CHECK(std::ranges::all_of(context.inputs.at(name).load(0, 512), [](double value) {
      return value != 0 && value == std::trunc(value);
    }));
  }
}

TEST_CASE("a seed gives the same narrow inputs in every release") {
  std::string inputs = R"("x": {"shape": [2, 8], "dtype": "u4", "scale": "s", "zero_point": "z"},
      "s": {"shape": [2, 2]}, "z": {"shape": [2, 2], "dtype": "u4"}, "t": {"shape": []})";
  for (const std::string& name : type_names())
    inputs += fmt::format(R"(, "in_{0}": {{"shape": [64], "dtype": "{0}"}})", name);
  const Sample sample(
      R"("op": "own", "golden": true, "outputs": {"y": {"shape": [1], "dtype": "i8", "scale": "t"}}, "inputs": {)" +
      inputs + "}");
  CHECK(digest(sample.inputs) == "28a2bd394e354238");
}

}  // namespace
}  // namespace ulpgate::test
