// A tiled product through shared memory. A block makes 64 x 64 outputs, and a thread 4 x 4.
#include "cuda/contraction.h"
#include "cuda/device.cuh"

namespace ulpgate::kernels::cuda {
namespace {

constexpr int tile = 64;
constexpr int tile_depth = 32;
constexpr int patch = 4;
static_assert((tile / patch) * (tile / patch) == block_size);

// A row, a column or a step in depth, with its divisions done once for the whole tile.
struct Place {
  int64_t a;
  int64_t b;
  int64_t y;
  int64_t bias;
  std::array<int64_t, Contraction::window_count> shifts;
  // The remainders by the windows' divisors. A column's and a depth's must cancel.
  int64_t phase;
};

__device__ Place place_of(const Contraction& problem, const Contraction::Loops& loops,
                          int64_t index, bool from_origin) {
  const auto at = loops.locate(index);
  Place place = {at[Contraction::in_a],
                 at[Contraction::in_b],
                 at[Contraction::in_y],
                 at[Contraction::in_bias],
                 {},
                 0};
  for (int i = 0; i < Contraction::window_count; ++i) {
    const Window& window = problem.windows[i];
    const int64_t shift = at[Contraction::first_window + i] + (from_origin ? window.origin : 0);
    place.shifts[i] = shift / window.divisor;
    place.phase = place.phase * window.divisor + shift % window.divisor;
    place.b += place.shifts[i] * window.stride;
  }
  return place;
}

__device__ __forceinline__ bool meets_b(const Contraction& problem, const Place& column,
                                        const Place& depth) {
  bool inside = column.phase + depth.phase == 0;
  for (int i = 0; i < Contraction::window_count; ++i) {
    const int64_t coordinate = column.shifts[i] + depth.shifts[i];
    inside = inside && coordinate >= 0 && coordinate < problem.windows[i].size;
  }
  return inside;
}

__device__ int at_most(int limit, int64_t left) { return left < limit ? left : limit; }

template <class Real>
using Patch = std::array<std::array<Real, patch>, patch>;

// What the threads of a block share. Each step is called by all of them.
template <class Real>
struct Tile {
  __device__ void fetch(const Contraction& problem, const Place& batch, int height, int width,
                        int steps) {
    const int i = threadIdx.x % tile;
    const Place row = rows[i];
    const Place column = columns[i];
    for (int k = threadIdx.x / tile; k < steps; k += block_size / tile) {
      a[k][i] = i < height ? load<Real>(problem.a, batch.a + row.a + depths[k].a) : 0;
      b[k][i] = i < width && meets_b(problem, column, depths[k])
                    ? load<Real>(problem.b, batch.b + column.b + depths[k].b)
                    : 0;
    }
  }

  // Summed apart first, so that a long sum does not stagnate.
  __device__ void multiply(int top, int left, int steps, Patch<Real>& totals) const {
    Patch<Real> sums = {};
    for (int k = 0; k < steps; ++k) {
      for (int i = 0; i < patch; ++i) {
        for (int j = 0; j < patch; ++j) sums[i][j] += a[k][top + i] * b[k][left + j];
      }
    }
    for (int i = 0; i < patch; ++i) {
      for (int j = 0; j < patch; ++j) totals[i][j] += sums[i][j];
    }
  }

  std::array<Place, tile> rows;
  std::array<Place, tile> columns;
  std::array<Place, tile_depth> depths;
  std::array<std::array<Real, tile>, tile_depth> a;
  std::array<std::array<Real, tile>, tile_depth> b;
};

template <class Real>
__device__ void make_tile(const Contraction& problem, const Place& batch, int64_t first_row,
                          int64_t first_column, bool with_barrier) {
  __shared__ Tile<Real> shared;
  const int thread = threadIdx.x;
  const int height = at_most(tile, problem.rows.count() - first_row);
  const int width = at_most(tile, problem.columns.count() - first_column);
  if (thread < tile) {
    shared.rows[thread] = place_of(problem, problem.rows, first_row + thread, false);
    shared.columns[thread] = place_of(problem, problem.columns, first_column + thread, true);
  }
  __syncthreads();

  const int top = thread / (tile / patch) * patch;
  const int left = thread % (tile / patch) * patch;
  Patch<Real> totals = {};
  for (int64_t done = 0; done < problem.depth.count(); done += tile_depth) {
    const int steps = at_most(tile_depth, problem.depth.count() - done);
    if (thread < steps)
      shared.depths[thread] = place_of(problem, problem.depth, done + thread, false);
    __syncthreads();
    shared.fetch(problem, batch, height, width, steps);
    if (with_barrier) __syncthreads();
    if (top < height && left < width) shared.multiply(top, left, steps, totals);
  }

  for (int i = 0; i < patch; ++i) {
    for (int j = 0; j < patch; ++j) {
      if (top + i >= height || left + j >= width) continue;
      const Place& row = shared.rows[top + i];
      const Place& column = shared.columns[left + j];
      const Real bias = load_or<Real>(problem.bias, batch.bias + row.bias + column.bias, 0);
      store(problem.y, batch.y + row.y + column.y, totals[i][j] + bias);
    }
  }
  __syncthreads();
}

template <class Real>
__global__ void __launch_bounds__(block_size)
    make_tiles(const __grid_constant__ Contraction problem, int64_t down, int64_t across,
               bool with_barrier) {
  for (int64_t i = blockIdx.x; i < problem.batch.count() * down * across; i += gridDim.x) {
    make_tile<Real>(problem, place_of(problem, problem.batch, i / across / down, false),
                    i / across % down * tile, i % across * tile, with_barrier);
  }
}

}  // namespace

void contract(const Contraction& contraction) {
  const int64_t down = divide_up(contraction.rows.count(), tile);
  const int64_t across = divide_up(contraction.columns.count(), tile);
  const int64_t tiles = contraction.batch.count() * down * across;
  if (tiles == 0) return;
  with_accumulator(contraction.y.type, [&](auto real) {
    launch(make_tiles<decltype(real)>, blocks_for(tiles), block_size, contraction, down, across,
           fault != Fault::missing_barrier);
  });
}

}  // namespace ulpgate::kernels::cuda
