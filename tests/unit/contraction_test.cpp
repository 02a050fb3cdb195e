// The tiled references of matmul and the convolutions, against plain loops and MPFR.
#include <fmt/format.h>

#include <random>

#include "common/catch.h"
#include "common/exact.h"
#include "common/sample.h"

namespace ulpgate::test {
namespace {

// Small integers make both sides exact, so they must be equal.
std::string integers(const Shape& shape) {
  return fmt::format(R"({{"shape": {}, "fill": {{"integers": [-9, 9]}}}})", format_list(shape));
}

// The element that broadcasts to these coordinates.
double element(const Tensor& tensor, const std::vector<int64_t>& at) {
  int64_t index = 0;
  const size_t skipped = at.size() - tensor.shape().size();
  for (size_t axis = 0; axis < tensor.shape().size(); ++axis) {
    index = index * tensor.shape()[axis] + (tensor.shape()[axis] == 1 ? 0 : at[skipped + axis]);
  }
  return tensor.at(index);
}

struct RandomIntegers {
  std::mt19937 engine{20261225};
  int64_t operator()(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(engine() % (high - low + 1));
  }
};

TEST_CASE("matmul equals plain loops, with broadcasts, transposes and a bias") {
  RandomIntegers rng;
  for (int round = 0; round < 60; ++round) {
    // A few cross the edge of a tile on each axis.
    const int64_t m = round == 0 ? 515 : rng(0, 19);
    const int64_t n = round == 1 ? 531 : rng(0, 27);
    const int64_t k = round == 2 ? 387 : rng(0, 11);
    const bool flip_a = rng(0, 1) == 1;
    const bool flip_b = rng(0, 1) == 1;
    const std::string keys = fmt::format(
        R"("op": "matmul", "attrs": {{"transpose_a": {}, "transpose_b": {}}},
           "inputs": {{"a": {}, "b": {}, "bias": {}}})",
        flip_a, flip_b, integers({rng(1, 2), 1, flip_a ? k : m, flip_a ? m : k}),
        integers({rng(1, 3), flip_b ? n : k, flip_b ? k : n}),
        integers({rng(0, 1) == 1 ? m : 1, n}));
    CAPTURE(keys);
    const Sample sample(keys);
    const Shape& shape = sample.problem.outputs.at("y").shape;
    std::vector<double> plain;
    for (int64_t i = 0; i < element_count(shape); ++i) {
      const auto at = coordinates(i, shape);
      double sum = element(sample.inputs.at("bias"), at);
      for (int64_t j = 0; j < k; ++j) {
        sum +=
            element(sample.inputs.at("a"), {at[0], at[1], flip_a ? j : at[2], flip_a ? at[2] : j}) *
            element(sample.inputs.at("b"), {at[0], at[1], flip_b ? at[3] : j, flip_b ? j : at[3]});
      }
      plain.push_back(sum);
    }
    REQUIRE(sample.expected().value == plain);
  }
}

TEST_CASE("a vector operand loses its axis") {
  const auto product = [](const std::string& a, const std::string& b) {
    const Sample sample(R"("op": "matmul", "inputs": {"a": {"values": )" + a +
                        R"(}, "b": {"values": )" + b + "}}");
    return std::pair(sample.problem.outputs.at("y").shape, sample.expected().value);
  };
  using Product = std::pair<Shape, std::vector<double>>;
  CHECK(product("[1, 2]", "[3, 4]") == Product({}, {11}));
  CHECK(product("[1, 2]", "[[[1, 2], [3, 4]], [[5, 6], [7, 8]]]") ==
        Product({2, 2}, {7, 10, 19, 22}));
  CHECK(product("[[[1, 2]], [[3, 4]]]", "[5, 6]") == Product({2, 1}, {17, 39}));
}

// Visits every pair of a narrow element and a weight, and adds its product where it belongs.
std::vector<double> plain_convolution(const Sample& sample, bool transposed) {
  const Attributes& attributes = sample.problem.attributes;
  const Tensor& x = sample.inputs.at("x");
  const Tensor& w = sample.inputs.at("w");
  const Shape& y = sample.problem.outputs.at("y").shape;
  const Shape& narrow = transposed ? x.shape() : y;
  const Shape& wide = transposed ? y : x.shape();
  const auto strides = attributes.integers("strides");
  const auto dilations = attributes.integers("dilations");
  const auto pads = attributes.integers("pads");
  std::vector<double> sums;
  sums.reserve(element_count(y));
  for (int64_t i = 0; i < element_count(y); ++i) {
    sums.push_back(sample.inputs.at("bias").at(coordinates(i, y)[1]));
  }
  const int64_t filter_size = w.count() / w.shape()[0];
  for (int64_t i = 0; i < element_count(narrow); ++i) {
    const auto at = coordinates(i, narrow);
    const int64_t group = at[1] / (narrow[1] / attributes.integer("group"));
    for (int64_t j = at[1] * filter_size; j < (at[1] + 1) * filter_size; ++j) {
      const auto tap = coordinates(j, w.shape());
      int64_t index = at[0] * wide[1] + group * w.shape()[1] + tap[1];
      bool inside = true;
      for (size_t axis = 0; axis < strides.size(); ++axis) {
        const int64_t place =
            at[2 + axis] * strides[axis] + tap[2 + axis] * dilations[axis] - pads[axis];
        inside = inside && place >= 0 && place < wide[2 + axis];
        index = index * wide[2 + axis] + place;
      }
      if (inside) sums[transposed ? index : i] += w.at(j) * x.at(transposed ? i : index);
    }
  }
  return sums;
}

TEST_CASE("conv and conv_transpose equal plain loops in one to three dimensions") {
  RandomIntegers rng;
  for (int round = 0; round < 90; ++round) {
    const bool transposed = round % 2 == 1;
    const int64_t rank = 1 + round % 3;
    const auto list = [&](int64_t length, int64_t low, int64_t high, Shape start = {}) {
      for (int64_t i = 0; i < length; ++i) start.push_back(rng(low, high));
      return start;
    };
    const int64_t groups = rng(1, 3);
    const int64_t in = rng(1, 2);
    const int64_t out = rng(1, 2);
    const Shape filters = transposed ? Shape{groups * in, out} : Shape{groups * out, in};
    const std::string keys = fmt::format(
        R"("op": "{}", "attrs": {{"group": {}, "strides": {}, "dilations": {}, "pads": {}{}}},
           "inputs": {{"x": {}, "w": {}, "bias": {}}})",
        transposed ? "conv_transpose" : "conv", groups, format_list(list(rank, 1, 3)),
        format_list(list(rank, 1, 2)), format_list(list(2 * rank, 0, 2)),
        transposed ? R"(, "output_padding": )" + format_list(list(rank, 0, 1)) : "",
        integers(list(rank, 5, rank == 3 ? 5 : 8, {rng(0, 2), groups * in})),
        integers(list(rank, 1, rank == 3 ? 2 : 3, filters)), integers({groups * out}));
    CAPTURE(keys);
    const Sample sample(keys);
    REQUIRE(sample.expected().value == plain_convolution(sample, transposed));
  }
}

TEST_CASE("output shapes and automatic pads are ONNX's") {
  const auto shape_and_pads = [](const std::string& op, const std::string& attributes) {
    const Sample sample(
        fmt::format(R"("op": "{}", "attrs": {{{}}}, "inputs": {{"x": {}, "w": {}}})", op,
                    attributes, integers({1, 1, 6}), integers({1, 1, 3})));
    return format_list(sample.problem.outputs.at("y").shape) +
           format_list(sample.problem.attributes.integers("pads"));
  };
  CHECK(shape_and_pads("conv", R"("strides": 2, "auto_pad": "SAME_UPPER")") == "[1,1,3][0,1]");
  CHECK(shape_and_pads("conv", R"("strides": 2, "auto_pad": "SAME_LOWER")") == "[1,1,3][1,0]");
  CHECK(shape_and_pads("conv", R"("dilations": 2, "auto_pad": "VALID")") == "[1,1,2][0,0]");
  CHECK(shape_and_pads("conv_transpose", R"("strides": 2, "output_padding": 1)") ==
        "[1,1,14][0,0]");
  CHECK(shape_and_pads("conv_transpose", R"("strides": 2, "auto_pad": "SAME_UPPER")") ==
        "[1,1,12][0,1]");
}

TEST_CASE("the error of a long sum's reference is far below a kernel's, on every target") {
  for (const std::string dtype : {"f32", "f64"}) {
    const Sample sample(R"("op": "matmul", "dtypes": ")" + dtype + R"(", "inputs": {
        "a": {"shape": [3, 2000], "fill": {"lognormal": [0, 3]}}, "b": {"shape": [2000, 5]}})");
    const Expected expected = sample.expected();
    for (int64_t i = 0; i < 15; ++i) {
      Exact sum;
      for (int64_t k = 0; k < 2000; ++k) {
        sum = sum + Exact(sample.inputs.at("a").at(i / 5 * 2000 + k)) *
                        sample.inputs.at("b").at(k * 5 + i % 5);
      }
      CHECK(std::abs((sum - expected.value[i] - expected.low[i]).to_double()) <
            1e-6 * expected.deviation[i]);
    }
    on_each_simd_target([&] {
      const Expected again = sample.expected();
      CHECK((again.value == expected.value && again.low == expected.low));
      CHECK(again.deviation == expected.deviation);
    });
  }
}

}  // namespace
}  // namespace ulpgate::test
