// A product of stacks as calls of a strided, batched, column-major GEMM.
#pragma once

#include "common/gemm.h"
#include "cuda/space.h"

namespace ulpgate::kernels::cublas {

// In elements, for the GEMM's first and second operands and its output.
struct Offsets {
  int64_t first = 0;
  int64_t second = 0;
  int64_t y = 0;

  bool operator==(const Offsets&) const = default;
  Offsets operator*(int64_t times) const { return {first * times, second * times, y * times}; }
  Offsets operator+(const Offsets& other) const {
    return {first + other.first, second + other.second, y + other.y};
  }
};

struct Loop {
  int64_t size = 1;
  Offsets steps = {};
};

struct Piece {
  Offsets start;
  bool accumulates;  // onto what an earlier piece wrote
};

// One call for each piece. A call has one batch stride, so the other batch axes make the pieces.
struct BatchedGemm {
  Gemm gemm;
  Loop batch;
  std::vector<Piece> pieces;
};

// The batch axes that step, with neighbours merged where one stride serves both.
inline std::vector<Loop> batch_loops(const Product& product, bool b_first) {
  const Sizes sizes = product.batch();
  const int rank = static_cast<int>(sizes.size());
  std::vector<Loop> loops;
  for (int axis = 0; axis < rank; ++axis) {
    const auto step = [&](const Stack& of) {
      return cuda::broadcast_stride(of.batch(), axis, rank);
    };
    const Loop loop = {sizes[axis],
                       {step(b_first ? product.b : product.a),
                        step(b_first ? product.a : product.b), step(product.y)}};
    if (loop.size == 1) continue;
    if (!loops.empty() && loops.back().steps == loop.steps * loop.size) {
      loops.back() = {loops.back().size * loop.size, loop.steps};
    } else {
      loops.push_back(loop);
    }
  }
  return loops;
}

// There are no pieces if there is nothing to multiply. Throws Unsupported.
inline BatchedGemm to_batched_gemm(const Product& product) {
  if (product.a.layout.count() == 0 || product.b.layout.count() == 0) return {};
  BatchedGemm batched = {to_gemm(product), {}, {{{}, false}}};
  std::vector<Loop> loops = batch_loops(product, batched.gemm.b_first);
  // The matrices of one call must not share an output.
  const auto worth = [](const Loop& loop) { return loop.steps.y != 0 ? loop.size : 0; };
  if (const auto best = std::ranges::max_element(loops, {}, worth);
      best != loops.end() && worth(*best) > 0) {
    batched.batch = {blas_size(best->size), best->steps};
    loops.erase(best);
  }
  for (const Loop& loop : loops) {
    std::vector<Piece> pieces;
    for (const Piece& outer : batched.pieces) {
      for (int64_t i = 0; i < loop.size; ++i) {
        pieces.push_back(
            {outer.start + loop.steps * i, outer.accumulates || (i > 0 && loop.steps.y == 0)});
      }
    }
    batched.pieces = std::move(pieces);
  }
  return batched;
}

// The bytes to which every matrix of one operand is aligned, given the ABI's 64 for the tensor.
inline uint32_t alignment(const BatchedGemm& batched, int64_t Offsets::*operand,
                          int64_t element_bytes) {
  int64_t bytes = std::gcd(64, batched.batch.steps.*operand * element_bytes);
  for (const Piece& piece : batched.pieces) {
    bytes = std::gcd(bytes, piece.start.*operand * element_bytes);
  }
  return static_cast<uint32_t>(bytes);
}

}  // namespace ulpgate::kernels::cublas
