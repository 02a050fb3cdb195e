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
