// The two products of attention, over tiles in shared memory.
//
// Each thread owns a row of the result, or a slice of its channels if it is wide. The block walks
// the rows of the other side a tile at a time. A thread does all of its own arithmetic, in an order
// that depends only on the positions in the other side, so its bits do not depend on its
// neighbours.
#pragma once

#include "cuda/attention/attention.cuh"

namespace ulpgate::kernels::cuda {

constexpr int rows_per_block = 64;
constexpr int tile_length = 32;
constexpr int slice_width = 64;

// A value for each row of a tile, and one for each channel of a slice.
template <class Real>
using PerRow = std::array<Real, tile_length>;
template <class Real>
using PerChannel = std::array<Real, slice_width>;

// A block's share of a result.
struct Piece {
  // A result with no channels still has a piece for each row, since the row has a log-sum-exp.
  static constexpr int64_t slices(const Heads& result) {
    return result.size == 0 ? 1 : divide_up(result.size, slice_width);
  }
  static constexpr int64_t count(const Heads& result) {
    return result.batch * result.count * divide_up(result.length, rows_per_block) * slices(result);
  }

  __device__ Piece(const Heads& result, int64_t number) {
    first_channel = number % slices(result) * slice_width;
    number /= slices(result);
    const int64_t blocks = divide_up(result.length, rows_per_block);
    rows.begin = number % blocks * rows_per_block;
    rows.end = std::min(rows.begin + rows_per_block, result.length);
    head = number / blocks % result.count;
    sequence = number / blocks / result.count;
    row = rows.begin + threadIdx.x;
  }

  template <class Real>
  __device__ void write(const Heads& result, const PerChannel<Real>& values) const {
    const Matrix to = result.at(sequence, head);
    for (int c = 0; c < slice_width; ++c) {
      if (rows.holds(row) && first_channel + c < to.columns)
        store(to.data, to.offset(row, first_channel + c), values[c]);
    }
  }

  int64_t sequence;
  int64_t head;
  Span rows;
  int64_t first_channel;
  // The thread's own, which in the last block may lie past the end.
  int64_t row;
};

// The rows of the other side from `first` on. Every thread of the block must make the same calls.
template <class Real>
struct Tile {
  constexpr bool sees(int i) const { return of_thread.holds(first + i); }
  constexpr bool sees_any() const {
    return std::max(of_thread.begin, first) < std::min(of_thread.end, first + tile_length);
  }

  // The dot products of the thread's row of `own` with the tile's rows of `other`.
  __device__ PerRow<Real> dots(const Matrix& own, int64_t row, const Matrix& other) const {
    PerRow<Real> products = {};
    for (int64_t channel = 0; channel < other.columns; channel += slice_width) {
      const auto& staged = stage(other, channel);
      for (int c = 0; c < slice_width && channel + c < other.columns && sees_any(); ++c) {
        const Real factor = load<Real>(own.data, own.offset(row, channel + c));
        for (int i = 0; i < tile_length; ++i) products[i] += factor * staged[i][c];
      }
    }
    return products;
  }

  // Hidden rows are skipped, not multiplied by zero, for they may hold NaN.
  __device__ void add_weighted(const PerRow<Real>& weights, const Matrix& other, int64_t channel,
                               PerChannel<Real>& sums) const {
    const auto& staged = stage(other, channel);
    for (int i = 0; i < tile_length; ++i) {
      if (!sees(i)) continue;
      for (int c = 0; c < slice_width; ++c) sums[c] += weights[i] * staged[i][c];
    }
  }

  // A slice of the tile, with zeros where no thread looks.
  __device__ const PerRow<PerChannel<Real>>& stage(const Matrix& from, int64_t channel) const {
    static_assert(rows_per_block == slice_width, "each thread fetches one channel");
    __shared__ PerRow<PerChannel<Real>> staged;
    const int64_t column = channel + threadIdx.x;
    __syncthreads();
    for (int i = 0; i < tile_length; ++i) {
      const bool needed = of_block.holds(first + i) && column < from.columns;
      staged[i][threadIdx.x] = needed ? load<Real>(from.data, from.offset(first + i, column)) : 0;
    }
    __syncthreads();
    return staged;
  }

  int64_t first;
  // The rows that any thread of the block sees, and those that this one does.
  Span of_block;
  Span of_thread;
};

// Tiles start at multiples of their length, so a row meets the same ones in any block.
template <class Real, class Visit>
__device__ void for_each_tile(Span of_block, Span of_thread, Visit visit) {
  for (int64_t first = of_block.begin / tile_length * tile_length; first < of_block.end;
       first += tile_length) {
    visit(Tile<Real>{first, of_block, of_thread});
  }
}

}  // namespace ulpgate::kernels::cuda
