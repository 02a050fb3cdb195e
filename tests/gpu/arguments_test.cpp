// Problems as the arguments of cuBLAS and cuDNN. This needs no toolkit.
#include "cublas/arguments.h"
#include "common/catch.h"
#include "cudnn/arguments.h"

namespace ulpgate::kernels {
namespace {

using cublas::BatchedGemm;
using cublas::Offsets;
using cuda::Convolution;
using cuda::Math;
using sdk::Type;

BatchedGemm batched(const Sizes& a, const Sizes& b, const Sizes& y) {
  return cublas::to_batched_gemm(
      {{"a", Layout::dense(a)}, {"b", Layout::dense(b)}, {"y", Layout::dense(y)}});
}

TEST_CASE("dense batch axes become one strided call, with b first for a row-major output") {
  const BatchedGemm one = batched({2, 3, 4, 5}, {1, 1, 5, 6}, {2, 3, 4, 6});
  CHECK(one.gemm.b_first);
  CHECK(std::array{one.gemm.m, one.gemm.n, one.gemm.k} == std::array{6, 4, 5});
  CHECK(one.batch.size == 6);
  CHECK(one.batch.steps == Offsets{0, 20, 24});
  CHECK(one.pieces.size() == 1);
}

TEST_CASE("a broadcast both ways strides the longer axis and loops over the other") {
  const BatchedGemm both = batched({3, 1, 4, 5}, {1, 2, 5, 7}, {3, 2, 4, 7});
  CHECK(both.batch.size == 3);
  CHECK(both.batch.steps == Offsets{0, 20, 56});
  REQUIRE(both.pieces.size() == 2);
  CHECK(both.pieces[1].start == Offsets{35, 0, 28});
  CHECK_FALSE(both.pieces[1].accumulates);
  CHECK(alignment(both, &Offsets::first, 2) == 2);
  CHECK(alignment(both, &Offsets::second, 4) == 16);
}

TEST_CASE("a summed batch axis is never strided, however long") {
  const BatchedGemm summed = batched({9, 2, 4, 5}, {9, 2, 5, 6}, {1, 2, 4, 6});
  CHECK(summed.batch.size == 2);
  REQUIRE(summed.pieces.size() == 9);
  CHECK_FALSE(summed.pieces[0].accumulates);
  CHECK(summed.pieces[1].accumulates);
}

TEST_CASE("an empty product makes no call, and a size past 32 bits is a skip") {
  CHECK(batched({3, 0}, {0, 4}, {3, 4}).pieces.empty());
  CHECK_THROWS_AS(batched({1, 1L << 31}, {1L << 31, 1}, {1, 1}), sdk::Unsupported);
}

cudnn::ConvolutionArguments line(int64_t wide, int64_t narrow, int64_t stride, int64_t pad) {
  const auto array = [](const Sizes& shape) { return cuda::Array{{}, Layout::dense(shape)}; };
  return cudnn::to_arguments(
      Convolution{Convolution::narrow,
                  {array({2, 4, wide}), array({2, 6, narrow}), array({6, 4, 3})},
                  1,
                  {stride},
                  {1},
                  {pad}});
}

TEST_CASE("a line becomes an image of one row, with equal pads where they give the same windows") {
  const auto even = line(8, 4, 2, 1);
  CHECK(even.layouts[Convolution::wide].shape == Sizes{2, 4, 1, 8});
  CHECK(even.strides == Sizes{1, 2});
  CHECK(even.pads_after == Sizes{0, 1});
  CHECK(line(8, 8, 1, 2).pads_after == Sizes{0, 0});
  CHECK(line(8, 4, 2, 0).pads_after == Sizes{0, 1});
  // A transposed convolution whose output_padding is a whole stride.
  CHECK_THROWS_AS(line(11, 4, 2, 0), sdk::Unsupported);
}

TEST_CASE("weights with gaps and images that overlap themselves are skips") {
  const auto translated = [](const Sizes& of_image, const Sizes& of_weights) {
    const cuda::Array image = {{}, {{1, 2, 3}, of_image}};
    return cudnn::to_arguments(Convolution{
        Convolution::narrow, {image, image, {{}, {{2, 2, 1}, of_weights}}}, 1, {1}, {1}, {0}});
  };
  CHECK_NOTHROW(translated({9, 4, 1}, {1, 2, 7}));
  CHECK_THROWS_AS(translated({6, 3, 1}, {3, 1, 1}), sdk::Unsupported);
  CHECK_THROWS_AS(translated({6, 0, 1}, {2, 1, 1}), sdk::Unsupported);
}

TEST_CASE("fp8 is declared to be promoted only where its accumulator is short") {
  sdk::gpu::opened_capability = 90;
  CHECK(kernels::cuda::tensor_core_arithmetic(Type::f8e4m3) ==
        R"({"tensor_core": "h100", "promote_every": 128})");
  CHECK(kernels::cuda::tensor_core_arithmetic(Type::i8) == "{}");
  sdk::gpu::opened_capability = 100;
  CHECK(kernels::cuda::tensor_core_arithmetic(Type::f8e4m3) == R"({"tensor_core": "b200"})");
}

TEST_CASE("an engine is used only if its arithmetic is allowed and can be declared") {
  cudnn::ConvolutionArguments square = line(8, 6, 1, 0);
  const auto declared = [&](const cudnn::Notes& notes, Type type, Math math = Math::standard) {
    return arithmetic_of(notes, square, type, math).value_or("refused");
  };
  CHECK(declared({}, Type::bf16) == "{}");
  CHECK(declared({.beyond_any_budget = true}, Type::f32) == "refused");
  CHECK(declared({.tensor_cores = true}, Type::f32) == "refused");
  sdk::gpu::opened_capability = 86;
  CHECK(declared({.tensor_cores = true}, Type::f32, Math::tf32) == R"({"tensor_core": "a100"})");
  sdk::gpu::opened_capability = 70;
  CHECK(declared({.tensor_cores = true}, Type::f16) == R"({"tensor_core": "v100"})");
  CHECK(declared({.tensor_cores = true}, Type::f16, Math::pedantic) == "refused");
  CHECK(declared({.winograd_side = 6}, Type::f32) == "refused");
  square.layouts[Convolution::weights] = Layout::dense({6, 4, 3, 3});
  CHECK(declared({.winograd_side = 6}, Type::f32) == R"({"winograd_tile": 4})");
  CHECK(declared({.winograd_side = 4}, Type::f16) == "refused");
  square.result = Convolution::weights;
  CHECK(declared({.winograd_side = 4}, Type::f32) == "refused");
}

TEST_CASE("pooling takes unequal pads only where equal ones give the same answer") {
  const auto pads = [](int64_t size, int64_t count, const Sizes& given, bool counted) {
    return cudnn::to_arguments(cudnn::Pooling{Layout::dense({1, 1, size}),
                                              Layout::dense({1, 1, count}),
                                              {3},
                                              {2},
                                              given,
                                              counted})
        .pads;
  };
  CHECK(pads(8, 4, {1, 0}, true) == Sizes{0, 1});
  CHECK_THROWS_AS(pads(8, 4, {0, 1}, false), sdk::Unsupported);
  // With ceil_mode, the last window hangs over the end, where pads must not count.
  CHECK(pads(7, 4, {1, 0}, false) == Sizes{0, 1});
  CHECK_THROWS_AS(pads(7, 4, {1, 0}, true), sdk::Unsupported);
}

}  // namespace
}  // namespace ulpgate::kernels
