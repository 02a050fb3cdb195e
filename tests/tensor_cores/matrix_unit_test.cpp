// Each rule of the model on a sum that is worked out here, and the comparison with a real GPU.
#include <sstream>
#include <ulpgate/matrix_unit_sum.hpp>

#include "common/catch.h"
#include "tensor_cores/comparison.h"

namespace ulpgate::test {
namespace {

using sdk::Type;
using Values = std::vector<float>;

float dot(const char* gpu, Type type, const Values& a, const Values& b, float c = 0) {
  return sdk::dot_on(*sdk::find_matrix_unit(gpu, type), type, a, b, c);
}

// c plus `count` products, each of `term`.
float repeated(const char* gpu, Type type, size_t count, float term, float c) {
  return dot(gpu, type, Values(count, term * 0x1p12F), Values(count, 0x1p-12F), c);
}

TEST_CASE("each NVIDIA unit keeps its own number of bits below the largest exponent") {
  CHECK(repeated("v100", Type::f16, 4, 0x1p-23F, 1) == 1 + 0x1p-21F);
  CHECK(repeated("v100", Type::f16, 4, 0x1p-24F, 1) == 1);
  CHECK(repeated("a100", Type::f16, 8, 0x1p-24F, 1) == 1 + 0x1p-21F);
  CHECK(repeated("a100", Type::f16, 8, 0x1p-25F, 1) == 1);
  CHECK(repeated("h100", Type::bf16, 16, 0x1p-25F, 1) == 1 + 0x1p-21F);
  CHECK(repeated("h100", Type::bf16, 16, 0x1p-26F, 1) == 1);
  CHECK(dot("h100", Type::f8e4m3, {1, 1}, {1, 1}, 0x1p13F) == 0x1p13F + 2);
  CHECK(dot("h100", Type::f8e4m3, {1, 1}, {1, 1}, 0x1p14F) == 0x1p14F);
  CHECK(dot("b200", Type::f8e4m3, {1, 1}, {1, 1}, 0x1p14F) == 0x1p14F + 2);
}

TEST_CASE("a sum is cut toward zero after each block") {
  CHECK(repeated("a100", Type::f16, 3, 0x1p-24F, 1) == 1 + 0x1p-23F);
  CHECK(repeated("a100", Type::f16, 3, -0x1p-24F, -1) == -1 - 0x1p-23F);
  // Two halves of an ulp count only if they are in one block.
  Values apart(9);
  apart.front() = apart.back() = 0x1p-12F;
  CHECK(dot("a100", Type::f16, apart, apart, 1) == 1);
  CHECK(dot("h100", Type::f16, apart, apart, 1) == 1 + 0x1p-23F);
}

TEST_CASE("products are aligned by their operands' stored exponents") {
  // 1.5 * 1.5 is above 2, and yet has the exponent 0.
  CHECK(dot("v100", Type::f16, {1.5, -1.5, 0x1p-12F}, {1.5, 1.5, 0x1p-11F}) == 0x1p-23F);
  CHECK(dot("v100", Type::f16, {2.25, -2.25, 0x1p-12F}, {1, 1, 0x1p-11F}) == 0);
  // A subnormal has that of 2^-14, and a zero none.
  CHECK(dot("v100", Type::f16, {0x1p-24F, 0x1p-14F}, {0x1p14F, 0x1p-10F}) == 0x1p-10F);
  CHECK(dot("v100", Type::f16, {0, 0x1p-14F}, {0x1p14F, 0x1p-14F}) == 0x1p-28F);
}

TEST_CASE("TF32 operands are cut, and not rounded") {
  for (const char* gpu : {"a100", "h100", "mi300"})
    CHECK(dot(gpu, Type::f32, {1 + 0x1.fp-11F}, {-1 - 0x1.fp-10F}) == -1 - 0x1p-10F);
}

TEST_CASE("MI200 adds in pairs to nearest, and flushes subnormals") {
  CHECK(dot("mi200", Type::f16, {1, 0x1p-12F, 0x1p-12F, 0}, {1, 0x1p-12F, 0x1p-12F, 0}) == 1);
  CHECK(dot("mi200", Type::f16, {1, 0, 0x1p-12F, 0x1p-12F}, {1, 0, 0x1p-12F, 0x1p-12F}) ==
        1 + 0x1p-23F);
  CHECK(dot("mi200", Type::f16, {0x1p-15F}, {1024}) == 0);
  CHECK(dot("mi200", Type::bf16, {0x1p-64F}, {0x1p-64F}) == 0);
}

TEST_CASE("MI300 sums the products apart from the accumulator, which it rounds down") {
  CHECK(repeated("mi300", Type::bf16, 8, 0x1p-26F, 1) == 1 + 0x1p-23F);
  CHECK(dot("mi300", Type::f16, {1}, {1}, -0x1p-30F) == 1 - 0x1p-24F);
  CHECK(dot("mi300", Type::f16, {-1}, {1}, 0x1p-30F) == -1);
  CHECK(dot("mi300", Type::f8e4m3fnuz, {1}, {1}, -0x1p-30F) == 1);
  // An odd product is rounded down against the even ones, and an even one cut toward zero.
  CHECK(dot("mi300", Type::f8e5m2fnuz, {1, -0x1p-15F, 0}, {1, 0x1p-15F, 0}) == 1 - 0x1p-24F);
  CHECK(dot("mi300", Type::f8e5m2fnuz, {1, 0, -0x1p-15F}, {1, 0, 0x1p-15F}) == 1);
}

TEST_CASE("infinities and NaN pass through every unit") {
  for (const std::string& gpu : sdk::gpu_names()) {
    INFO(gpu);
    CHECK(dot(gpu.c_str(), Type::f16, {1, INFINITY}, {1, -2}) == -INFINITY);
    CHECK(dot(gpu.c_str(), Type::f16, {1}, {1}, INFINITY) == INFINITY);
    CHECK(std::isnan(dot(gpu.c_str(), Type::f16, {1, INFINITY}, {1, 0})));
    CHECK(std::isnan(dot(gpu.c_str(), Type::f16, {NAN, 1}, {1, 1})));
  }
  CHECK(dot("a100", Type::bf16, {0x1p127F}, {2}) == INFINITY);
}

TEST_CASE("the comparison with a GPU names the model that it has instead") {
  namespace real = kernels::tensor_cores;
  const auto as_a100 = [](const real::Tiles& tiles) { return real::on_model("a100", tiles); };
  std::ostringstream of_a_t4;
  CHECK(real::compare_with_model(75, as_a100, of_a_t4));
  CHECK(of_a_t4.str() == "f16: 8192 of 8192 sums have the bits of the a100 model\n");
  std::ostringstream of_an_h100;
  CHECK_FALSE(real::compare_with_model(90, as_a100, of_an_h100));
  CHECK_THAT(of_an_h100.str(),
             says("tf32: ") && says("all have those of the a100 model") && !says("8192 of"));
}

}  // namespace
}  // namespace ulpgate::test
