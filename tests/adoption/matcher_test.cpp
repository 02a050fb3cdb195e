#include <array>
#include <ulpgate/catch2.hpp>

#include "common/catch.h"

namespace ulpgate::test {
namespace {

TEST_CASE("the matcher judges a buffer") {
  const std::vector<float> a = {1, 2, 3, 4, 5, 6};
  const std::array<float, 3> b = {0.1F, 0.2F, 0.3F};
  std::vector<float> y = {1.4F, 3.2F};
  const auto product = computes("matmul", {{"a", {a, {2, 3}}}, {"b", b}});
  CHECK_THAT(y, product);

  y[1] += 1e-4F;
  CHECK_FALSE(product.match(y));
  CHECK_THAT(product.describe(), says("outside the rounding budget") && says("worst  y[1]"));
  CHECK_THAT(
      y, computes("matmul", {{"a", {a, {2, 3}}}, {"b", b}}, R"({"tolerance": {"atol": 1e-3}})"));
  CHECK_THAT(y,
             !computes("matmul", {{"a", {a, {2, 3}}}, {"b", b}}, R"({"tolerance": {"atol": 9}})"));
}

TEST_CASE("the matcher takes attributes, narrow types and other outputs") {
  const std::vector x = {BFloat16(1), BFloat16(-2)};
  const std::vector half = {BFloat16(0.5), BFloat16(0.5)};
  const std::vector ones = {BFloat16(1), BFloat16(1)};
  CHECK_THAT(ones, computes("softmax", {{"x", {x, {1, 2}}}}, R"({"attrs": {"axis": 0}})"));
  CHECK_THAT(ones, !computes("softmax", {{"x", {x, {1, 2}}}}));
  const std::vector dx = {BFloat16(0.5), BFloat16(0)};
  CHECK_THAT(dx, computes("relu_grad", {{"x", x}, {"dy", half}}, "{}", "dx"));
}

TEST_CASE("the matcher takes a formula") {
  const std::vector<float> x = {1, 2, 3};
  const std::vector<int32_t> at = {2, 0};
  const auto picked =
      computes("pick", {{"x", x}, {"at", at}}, R"({"formula": "out = x[at] / 3"})", "out");
  CHECK_THAT(std::vector({1.F, 1.F / 3}), picked);
  CHECK_THAT(std::vector({1.F, 0.33334F}), !picked);
}

TEST_CASE("the matcher takes mixed types, scales and packed bytes") {
  using Fp8 = Float8<sdk::Type::f8e4m3>;
  const std::vector a = {Fp8(1.5), Fp8(-2)};
  const std::vector<uint8_t> packed = {0xe1, 0x43};  // 1, -2, 3, 4
  const std::vector scale = {0.5F};
  const auto product = computes("matmul", {{"a", a}, {"b", {packed, {2, 2}}}, {"s", scale}},
                                R"({"inputs": {"b": {"dtype": "i4", "scale": "s"}}})");
  CHECK(product.match(std::vector{BFloat16(-2.25), BFloat16(-5.5)}));
  CHECK(product.match(std::vector<int8_t>{-2, -6}));
  CHECK_FALSE(product.match(std::vector<int8_t>{-2, -5}));
  CHECK_THROWS_WITH(
      computes("relu", {{"x", {packed, {2}}}}, R"({"inputs": {"x": {"dtype": "i4"}}})").match(a),
      says("x must be i4 [2], which is 1 byte"));
}

TEST_CASE("a wrong request throws, and says why") {
  const std::vector<float> x(6);
  const std::vector<double> wide(6);
  CHECK_THROWS_WITH(computes("sofmax", {{"x", x}}).match(x), says("did you mean \"softmax\""));
  CHECK_THROWS_WITH(computes("relu", {{"x", {x, {2, 4}}}}).match(x), says("holds 6 values"));
  CHECK_THROWS_WITH(computes("relu", {{"x", wide}}).match(x), says("x must be f32"));
  CHECK_THROWS_WITH(computes("relu", {{"x", x}}, R"({"seeds": 1})").match(x), says("unknown key"));
  CHECK_THROWS_WITH(computes("relu_grad", {{"x", x}, {"dy", x}}).match(x), says("dx"));
}

}  // namespace
}  // namespace ulpgate::test
