#include <algorithm>
#include <numeric>
#include <set>

#include "common/catch.h"
#include "common/sample.h"
#include "tensor/digest.h"

namespace ulpgate::test {
namespace {

using Kind = Fill::Kind;

Tensor filled(const Fill& fill, const Shape& shape, DType dtype = DType::f64, uint64_t seed = 1,
              const std::string& name = "x") {
  Tensor tensor(dtype, shape);
  fill_tensor(tensor, fill, seed, name);
  return tensor;
}

std::vector<double> values_of(const Tensor& tensor) {
  return tensor.gather(index_range(0, tensor.count()));
}

TEST_CASE("the offsets of a range are those of its indices, wherever it starts and ends") {
  for (const Shape& shape : std::vector<Shape>{{}, {7}, {3, 1}, {2, 3, 4}, {3, 1, 2, 1}, {1, 1}}) {
    const Strides strides = index_range(1000, std::ssize(shape), -333);
    for (int64_t first = 0; first < element_count(shape); ++first) {
      for (int64_t count = 1; first + count <= element_count(shape); ++count) {
        CHECK(offsets_of_range(first, count, shape, strides) ==
              offsets(index_range(first, count), shape, strides));
      }
    }
  }
}

// Stored baselines and repro lines rest on these: they can never change.
TEST_CASE("a seed gives the same bits with every compiler and instruction set") {
  const std::vector<std::pair<Fill, std::string>> pinned = {
      {{Kind::normal, 0, 1}, "e923d3e669c8e2bf"},    {{Kind::uniform, -0.1, 3}, "320eb179f8d0d66e"},
      {{Kind::integers, -5, 5}, "86240b38f8a31f8d"}, {{Kind::constant, 0.1, 0}, "6fc98d5d97949d60"},
      {{Kind::lognormal, 1, 2}, "241d03b800a3c6c6"}, {{Kind::special, 0.3, 0}, "8d29cf2453d3b7ca"}};
  on_each_simd_target([&] {
    for (const auto& [fill, expected] : pinned) {
      Tensors tensors;
      for (const DType dtype : {DType::f64, DType::f32, DType::f16, DType::bf16}) {
        tensors.emplace(name_of(dtype), filled(fill, {3, 37, 101}, dtype, 7));
      }
      CHECK(digest(tensors) == expected);
    }
  });
}

TEST_CASE("a row is the same at every batch size, wherever the batch axis is") {
  const Tensor large = filled({}, {5, 300, 100});
  const Tensor fewer_first = filled({}, {2, 300, 100});
  const Tensor fewer_last = filled({}, {5, 300, 7});
  CHECK(values_of(fewer_first) == large.gather(index_range(0, fewer_first.count())));
  CHECK(values_of(fewer_last) == large.gather(offsets(index_range(0, fewer_last.count()),
                                                      fewer_last.shape(), {30000, 100, 1})));
}

TEST_CASE("another seed or name gives other values") {
  const auto first = values_of(filled({}, {8}));
  CHECK(first != values_of(filled({}, {8}, DType::f64, 2)));
  CHECK(first != values_of(filled({}, {8}, DType::f64, 1, "w")));
}

TEST_CASE("fills have the moments that they name") {
  const auto check = [](const Fill& fill, double mean, double deviation) {
    const std::vector<double> values = values_of(filled(fill, {400, 500}));
    const double count = 200'000;
    const double found = std::reduce(values.begin(), values.end()) / count;
    const double squares = std::inner_product(values.begin(), values.end(), values.begin(), 0.0);
    CHECK(std::abs(found - mean) < 0.01 * deviation);
    CHECK(std::abs(std::sqrt(squares / count - found * found) / deviation - 1) < 0.01);
  };
  check({Kind::normal, 3, 2}, 3, 2);
  check({Kind::uniform, -1, 5}, 2, std::sqrt(3.0));
  check({Kind::lognormal, 0, 0.25}, std::exp(0.03125),
        std::sqrt(std::expm1(0.0625) * std::exp(0.0625)));
}

TEST_CASE("integers include both ends, and the probe has no zero") {
  const auto distinct = [](const Fill& fill) {
    const auto values = values_of(filled(fill, {1000}));
    return std::set(values.begin(), values.end());
  };
  CHECK(distinct({Kind::integers, -1, 2}) == std::set<double>{-1, 0, 1, 2});
  CHECK(distinct({Kind::probe, 2}) == std::set<double>{-2, -1, 1, 2});
}

TEST_CASE("the special fill holds each kind of edge value of its type") {
  const auto values = values_of(filled({Kind::special, 0.5}, {2000}, DType::f16));
  for (const double wanted : {0.0, 0x1p-24, 65504.0, -65504.0, HUGE_VAL, -HUGE_VAL}) {
    CHECK(std::ranges::count(values, wanted) > 0);
  }
  CHECK(std::ranges::any_of(values, [](double value) { return std::isnan(value); }));
}

template <class Narrow>
void check_rounding() {
  int64_t wrong = 0;
  for (uint16_t bits = 0; std::isfinite(float{std::bit_cast<Narrow>(uint16_t(bits + 1))}); ++bits) {
    const double low = std::bit_cast<Narrow>(bits);
    const double middle = (low + std::bit_cast<Narrow>(uint16_t(bits + 1))) / 2;
    const bool right = Narrow(low).bits == bits && Narrow(-low).bits == (bits | 0x8000) &&
                       Narrow(std::nextafter(middle, 0)).bits == bits &&
                       Narrow(middle).bits == bits + bits % 2 &&
                       Narrow(std::nextafter(middle, HUGE_VAL)).bits == bits + 1;
    wrong += right ? 0 : 1;
  }
  CHECK(wrong == 0);
  CHECK(std::isnan(float{Narrow(NAN)}));
  CHECK(float{Narrow(1e300)} == INFINITY);
}

TEST_CASE("16-bit types round once, to nearest even, at every boundary") {
  check_rounding<Float16>();
  check_rounding<BFloat16>();
  CHECK(round_to(DType::f16, 65519.9) == 65504);
  CHECK(round_to(DType::f16, 65520) == INFINITY);
}

}  // namespace
}  // namespace ulpgate::test
