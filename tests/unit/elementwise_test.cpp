// The references of elementwise ops, against MPFR.
#include <fmt/format.h>

#include "common/catch.h"
#include "common/exact.h"
#include "common/sample.h"
#include "noise/functions.h"

namespace ulpgate::test {
namespace {

void check_against(const std::string& op, const std::function<Exact(const Exact&)>& oracle,
                   const std::string& fill = R"({"normal": [0, 4]})") {
  for (const std::string dtype : {"f32", "f64"}) {
    CAPTURE(op, dtype);
    const Sample sample(fmt::format(
        R"("op": {}, "dtypes": "{}", "inputs": {{"x": {{"shape": [301], "fill": {}}}}})", op, dtype,
        fill));
    const Expected expected = sample.expected();
    double worst = 0;
    for (size_t i = 0; i < expected.value.size(); ++i) {
      const Exact error = oracle(sample.inputs.at("x").at(i)) - expected.value[i] - expected.low[i];
      worst = std::max(worst, std::abs(error.to_double()) / expected.deviation[i]);
    }
    // Constants have 64 bits, which is 2^-11 of an f64 kernel's rounding.
    CHECK(worst < (dtype == "f32" ? 1e-7 : 2e-3));
    on_each_simd_target([&] { CHECK(sample.expected().value == expected.value); });
  }
}

TEST_CASE("both forms of gelu") {
  const Exact pi = Exact(-1).apply(mpfr_acos);
  check_against(R"("gelu")", [](const Exact& x) {
    return x / 2 * (1 + (x / Exact(2).apply(mpfr_sqrt)).apply(mpfr_erf));
  });
  check_against(R"("gelu", "attrs": {"approximate": "tanh"})", [&](const Exact& x) {
    const Exact inner = (2 / pi).apply(mpfr_sqrt) * (x + Exact("0.044715") * x * x * x);
    return x / 2 * (1 + inner.apply(mpfr_tanh));
  });
}

TEST_CASE("erf holds between the entries of its table, and beyond its end") {
  std::vector<double> x = {0, 1e-300, 0x1p-9, 6 - 0x1p-9, 1e300, -INFINITY};
  for (int i = -7000; i <= 7000; ++i) x.push_back(i * 0.001);
  const auto [values, slopes] = erf_and_slope(Numbers<double>(x.begin(), x.end()));
  double worst_value = 0;
  double worst_slope = 0;
  for (size_t i = 0; i < x.size(); ++i) {
    const double error = (Exact(x[i]).apply(mpfr_erf) - values[i]).to_double();
    worst_value = std::max(std::abs(error), worst_value);
    worst_slope = std::max(std::abs(M_2_SQRTPI * std::exp(-x[i] * x[i]) - slopes[i]), worst_slope);
    REQUIRE(std::isfinite(values[i] + slopes[i]));
  }
  CHECK(worst_value < 1e-15);
  CHECK(worst_slope < 1e-12);
  CHECK(std::isnan(erf_and_slope(Numbers<double>{NAN}).first.front()));
}

TEST_CASE("the other activations") {
  const auto sigmoid = [](const Exact& x) { return 1 / (1 + (0 - x).apply(mpfr_exp)); };
  check_against(R"("sigmoid")", sigmoid);
  check_against(R"("silu")", [&](const Exact& x) { return x * sigmoid(x); });
  check_against(R"("tanh")", [](const Exact& x) { return x.apply(mpfr_tanh); });
  check_against(R"("exp")", [](const Exact& x) { return x.apply(mpfr_exp); });
  check_against(R"("log")", [](const Exact& x) { return x.apply(mpfr_log); },
                R"({"lognormal": [0, 9]})");
}

TEST_CASE("add and mul broadcast both ways") {
  const std::string inputs =
      R"("inputs": {"a": {"values": [[1], [2]]}, "b": {"values": [10, 20, 30]}})";
  CHECK(Sample(R"("op": "add", )" + inputs).expected().value ==
        std::vector<double>{11, 21, 31, 12, 22, 32});
  CHECK(Sample(R"("op": "mul", )" + inputs).expected().value ==
        std::vector<double>{10, 20, 30, 20, 40, 60});
}

}  // namespace
}  // namespace ulpgate::test
