#include <fmt/format.h>

#include "common/catch.h"
#include "common/sample.h"

namespace ulpgate::test {
namespace {

Sample product(const std::string& keys = R"("dtypes": "f32")") {
  return Sample(keys + R"(, "op": "matmul",
      "inputs": {"a": {"shape": [2, 16, 256]}, "b": {"shape": [256, 20]}})");
}

std::string verdict(const Judged& finding) { return name_of(finding.verdict); }
std::string message(const Judged& finding) { return finding.message; }

// A dot product of `count` copies of 0.1 with ones, and its sum in f32, one term after another.
std::pair<Sample, double> constant_sum(int64_t count) {
  float sum = 0;
  for (int64_t i = 0; i < count; ++i) sum += 0.1F;
  return {Sample(fmt::format(R"("op": "matmul", "inputs": {{
              "a": {{"shape": [{0}], "fill": {{"constant": 0.1}}}},
              "b": {{"shape": [{0}], "fill": {{"constant": 1}}}}}})",
                             count)),
          sum};
}

TEST_CASE("the correctly rounded answer passes with no error, in every type") {
  for (const std::string dtype : {"f64", "f32", "f16", "bf16"}) {
    const Sample sample = product(R"("dtypes": ")" + dtype + "\"");
    const Judged finding = sample.judged_outputs(sample.ideal_outputs());
    CHECK(verdict(finding) == "pass");
    CHECK(finding.error.max == 0);
  }
}

TEST_CASE("a bf16 output that is truncated and not rounded fails") {
  const Sample sample = product(R"("dtypes": "bf16")");
  std::vector<double> values = sample.expected().value;
  for (double& value : values) {
    value = std::bit_cast<float>(std::bit_cast<uint32_t>(static_cast<float>(value)) & 0xffff0000);
  }
  CHECK(verdict(sample.judged(values)) == "fail");
}

TEST_CASE("one wrong value fails, and is named with all its digits") {
  const Sample sample = product();
  for (const double wrong : {1234.5678, HUGE_VAL, double{NAN}}) {
    std::vector<double> values = sample.expected().value;
    values[345] = wrong;
    const Judged finding = sample.judged(values);
    CHECK(verdict(finding) == "fail");
    CHECK_THAT(message(finding), says("1 of 640 values is outside the rounding budget"));
    CHECK_THAT(message(finding),
               says("y[1,1,5] = " + format_value(DType::f32, round_to(DType::f32, wrong))));
  }
}

TEST_CASE("errors that are each small fail together") {
  const Sample sample = product();
  Expected expected = sample.expected();
  for (size_t i = 0; i < expected.value.size(); ++i) expected.value[i] += 4 * expected.deviation[i];
  const Judged finding = sample.judged(expected.value);
  CHECK(verdict(finding) == "fail");
  CHECK_THAT(message(finding), says("no single value is far out"));
}

TEST_CASE("the diagnosis says where the errors lie") {
  const Sample sample = product();
  const auto place = [&](const std::function<bool(size_t)>& is_wrong) {
    std::vector<double> values = sample.expected().value;
    for (size_t i = 0; i < values.size(); ++i) values[i] += is_wrong(i) ? 1 : 0;
    return message(sample.judged(values));
  };
  CHECK_THAT(place([](size_t i) { return i >= 320; }), says("only batch 1\n"));
  CHECK_THAT(place([](size_t i) { return i % 20 >= 17; }), says("only the last 3 columns\n"));
  CHECK_THAT(place([](size_t i) { return i % 7 == 0; }), !says("only"));
}

TEST_CASE("correlated rounding passes, and a sum that stagnates does not") {
  const auto [modest, modest_sum] = constant_sum(10'000);
  const Judged finding = modest.judged(std::vector{modest_sum});
  CHECK(finding.error.max > 10);
  CHECK(verdict(finding) == "pass");
  const auto [vast, vast_sum] = constant_sum(1 << 20);
  CHECK(verdict(vast.judged(std::vector{vast_sum})) == "fail");
}

TEST_CASE("a tolerance replaces the budget, whose opinion is still given") {
  const auto judged = [](const std::string& tolerance, double factor) {
    const Sample sample = product(R"("tolerance": )" + tolerance);
    std::vector<double> values = sample.expected().value;
    for (double& value : values) value *= factor;
    return sample.judged(values);
  };
  const Judged loose = judged(R"({"rtol": 1e-2})", 1.001);
  CHECK(verdict(loose) == "pass");
  CHECK_THAT(message(loose), says("the rounding budget would have failed it"));
  const Judged tight = judged(R"({"exact": true})", 1 + 2e-7);
  CHECK(verdict(tight) == "fail");
  CHECK_THAT(message(tight), says("the rounding budget would have passed it"));
  CHECK(verdict(judged(R"({"exact": true})", 1)) == "pass");
  CHECK(verdict(judged(R"({"ulps": 4})", 1 + 2e-7)) == "pass");
  CHECK(verdict(judged(R"({"ulps": 4})", 1 + 2e-6)) == "fail");
  CHECK(verdict(judged(R"({"scale": 1000})", 1.0001)) == "pass");
  CHECK(verdict(judged(R"({"scale": 2})", 1.0001)) == "fail");
}

TEST_CASE("a tolerance that all zeros would meet makes the result inconclusive") {
  const Sample sample = product(R"("tolerance": {"atol": 1000})");
  CHECK(verdict(sample.judged_outputs(sample.ideal_outputs())) == "inconclusive");
  const Sample zeros(R"("op": "mul", "tolerance": {"atol": 1},
      "inputs": {"a": {"shape": [4]}, "b": {"values": 0}})");
  CHECK(verdict(zeros.judged_outputs(zeros.ideal_outputs())) == "pass");
}

TEST_CASE("NaN and infinities must be where the reference has them") {
  const Sample sample(R"("op": "add", "inputs": {"a": {"values": ["inf", "inf", 3e38]},
                                                 "b": {"values": [1, "-inf", 3e38]}})");
  CHECK(verdict(sample.judged({INFINITY, NAN, INFINITY})) == "pass");
  CHECK(verdict(sample.judged({-INFINITY, NAN, INFINITY})) == "fail");
  CHECK(verdict(sample.judged({INFINITY, 0, INFINITY})) == "fail");
  CHECK(verdict(sample.judged({INFINITY, NAN, FLT_MAX})) == "fail");
}

TEST_CASE("a subnormal input may be flushed to zero") {
  const Sample sample(
      R"("op": "mul", "inputs": {"a": {"values": [1e-40, 1]}, "b": {"values": 1e30}})");
  CHECK(verdict(sample.judged({0, 1e30})) == "pass");
  CHECK(verdict(sample.judged_outputs(sample.ideal_outputs())) == "pass");
  CHECK(verdict(sample.judged({1e-9, 1e30})) == "fail");
}

}  // namespace
}  // namespace ulpgate::test
