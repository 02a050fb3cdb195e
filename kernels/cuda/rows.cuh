// Kernels that reduce along rows. A block shares a long row, and a thread takes a short one.
#pragma once

#include "cuda/device.cuh"

namespace ulpgate::kernels::cuda {

struct Plus {
  static constexpr float neutral = 0;

  template <class Real>
  __device__ Real operator()(Real a, Real b) const {
    return a + b;
  }
};

// A NaN wins, which fmax would drop.
struct Larger {
  static constexpr float neutral = -INFINITY;

  template <class Real>
  __device__ Real operator()(Real a, Real b) const {
    return a > b || std::isnan(a) ? a : b;
  }
};

// A term of an online softmax. While the largest score is still -inf, subtracting it would give
// NaN.
template <class Real>
__device__ Real relative_exp(Real score, Real largest) {
  return score == -INFINITY ? 0 : std::exp(score - largest);
}

// Every thread of the block gets the result, and the order is fixed.
template <class Real, class Combine>
__device__ Real reduce_block(Real value, Combine combine, bool with_barrier) {
  __shared__ std::array<Real, block_size / 32> of_warps;
  for (int distance = warpSize / 2; distance > 0; distance /= 2) {
    value = combine(value, __shfl_down_sync(~0U, value, distance));
  }
  if (threadIdx.x % warpSize == 0) of_warps[threadIdx.x / warpSize] = value;
  if (with_barrier) __syncthreads();
  value = of_warps[0];
  for (unsigned warp = 1; warp < blockDim.x / warpSize; ++warp) {
    value = combine(value, of_warps[warp]);
  }
  __syncthreads();
  return value;
}

// x, y and up to two further arrays, which broadcast to x.
struct Rows {
  enum Operand { x, y, first, second };
  using Offsets = Space<4>::Offsets;

  // `is_along` tells the axes of x that run along a row.
  template <class Predicate>
  Rows(const std::array<Array, 4>& given, Predicate is_along)
      : arrays{given[x].data, given[y].data, given[first].data, given[second].data} {
    for (int axis = 0; axis < given[x].layout.rank(); ++axis) {
      (is_along(axis) ? along : across)
          .add(given[x].layout.shape, axis,
               {given[x].layout, given[y].layout, given[first].layout, given[second].layout});
    }
  }

  constexpr bool is_shared() const { return along.count() > 32; }

  std::array<Pointer, 4> arrays;
  Space<4> across;
  Space<4> along;
  bool with_barrier = fault != Fault::missing_barrier;
};

// The elements of one row, from `begin` up to `end`, as one of the threads on it sees them.
template <class Real>
struct Row {
  __device__ Real read(Rows::Operand array, const Rows::Offsets& at, Real absent = 0) const {
    return load_or<Real>(rows.arrays[array], start[array] + at[array], absent);
  }

  __device__ void write(const Rows::Offsets& at, Real value) const {
    store(rows.arrays[Rows::y], start[Rows::y] + at[Rows::y], value);
  }

  __device__ bool leads() const { return !rows.is_shared() || threadIdx.x == 0; }

  template <class Visit>
  __device__ void for_each(Visit visit) const {
    const int64_t step = rows.is_shared() ? blockDim.x : 1;
    for (int64_t i = begin + (rows.is_shared() ? threadIdx.x : 0); i < end; i += step) {
      visit(rows.along.locate(i));
    }
  }

  template <class Combine, class Term>
  __device__ Real reduce(Combine combine, Term term) const {
    Real value = Combine::neutral;
    for_each([&](const Rows::Offsets& at) { value = combine(value, term(at)); });
    return rows.is_shared() ? reduce_block(value, combine, rows.with_barrier) : value;
  }

  const Rows& rows;
  Rows::Offsets start;
  int64_t begin;
  int64_t end;
};

// The grid's y axis cuts each row into parts.
template <class Real, class Function>
__global__ void for_each_row(const __grid_constant__ Rows rows, Function function) {
  const int64_t part = divide_up(rows.along.count(), gridDim.y);
  const int64_t begin = blockIdx.y * part;
  const int64_t end = blockIdx.y + 1 == gridDim.y ? rows.along.count() : begin + part;
  const int64_t per_block = rows.is_shared() ? 1 : blockDim.x;
  const int64_t first = blockIdx.x * per_block + (rows.is_shared() ? 0 : threadIdx.x);
  for (int64_t row = first; row < rows.across.count(); row += gridDim.x * per_block) {
    function(Row<Real>{rows, rows.across.locate(row), begin, end});
  }
}

template <class Function>
void launch_rows(const Rows& rows, Function function, unsigned parts = 1) {
  if (rows.across.count() == 0) return;
  constexpr int elements_per_warp = 256;
  const int64_t warps = divide_up(rows.along.count() / parts, elements_per_warp);
  const unsigned threads =
      rows.is_shared() ? std::min<int64_t>(32 * warps, block_size) : block_size;
  const dim3 grid(blocks_for(divide_up(rows.across.count(), rows.is_shared() ? 1 : threads)),
                  parts);
  with_accumulator(rows.arrays[Rows::x].type, [&](auto real) {
    launch(for_each_row<decltype(real), Function>, grid, threads, rows, function);
  });
}

}  // namespace ulpgate::kernels::cuda
