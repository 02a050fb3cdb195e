#include "reference/projection.h"

#include <atomic>
#include <bit>
#include <numeric>

#include "support/loops.h"
#include "support/parallel.h"
#include "tensor/digest.h"

namespace ulpgate {
namespace {

// All arithmetic is modulo 2^64, so sums are exact in any order.
using Sums = std::vector<uint64_t>;
constexpr int64_t width = Panels::width;

// Anything but a whole number of a plausible size becomes a value that no sum has.
uint64_t whole_number(double value) {
  constexpr double shifter = 0x1.8p52;
  const double shifted = value + shifter;
  const bool plausible = shifted - shifter == value && std::abs(value) < 0x1p40;
  return plausible ? std::bit_cast<uint64_t>(shifted) - std::bit_cast<uint64_t>(shifter)
                   : (uint64_t{1} << 40) + 1;
}

// Odd, so that no single error can vanish.
Sums weights_of_columns(int64_t first, int64_t count) {
  Sums weights(count);
  for (int64_t i = 0; i < count; ++i) weights[i] = hash("", first + i) | 1;
  return weights;
}

void add_atomically(uint64_t& total, uint64_t part) {
  std::atomic_ref(total).fetch_add(part, std::memory_order_relaxed);
}

// totals[line] += sign * the line's values times the weights.
void weigh_lines(const Panels& panels, const uint64_t* weights, int64_t sign, uint64_t* totals) {
  vectorised([&] {
    for (int64_t first = 0; first < panels.lines(); first += width) {
      const double* values = panels.line(first);
      std::array<uint64_t, width> sums = {};
      for (int64_t k = 0; k < panels.depth(); ++k) {
#pragma omp simd
        for (int64_t i = 0; i < width; ++i)
          sums[i] += whole_number(values[k * width + i]) * weights[k];
      }
      for (int64_t i = 0; i < width; ++i) add_atomically(totals[first + i], sign * sums[i]);
    }
  });
}

// totals[k] += the lines' values at depth k, times the weights.
void weigh_slices(const Panels& panels, const Sums& weights, uint64_t* totals) {
  Sums sums(panels.depth() * width);
  vectorised([&] {
    for (int64_t first = 0; first < panels.lines(); first += width) {
      const double* values = panels.line(first);
      const uint64_t* factors = &weights[first];
      for (int64_t k = 0; k < panels.depth() * width; k += width) {
#pragma omp simd
        for (int64_t i = 0; i < width; ++i) sums[k + i] += whole_number(values[k + i]) * factors[i];
      }
    }
  });
  for (int64_t k = 0; k < panels.depth(); ++k) {
    add_atomically(totals[k], std::reduce(&sums[k * width], &sums[k * width] + width));
  }
}

// Calls visit(first line, first term, panels to use) for each block of an operand.
void for_each_block_of(int64_t lines, int64_t block_lines, int64_t depth,
                       const std::function<void(int64_t, int64_t, Panels&)>& visit) {
  const int64_t blocks_deep = divide_up(depth, tile_depth);
  parallel_for(divide_up(lines, block_lines) * blocks_deep, [&](int64_t block) {
    Panels panels;
    visit(block / blocks_deep * block_lines, block % blocks_deep * tile_depth, panels);
  });
}

}  // namespace

Indices rows_that_differ(const LoopNest& nest, const Position& batch, const Tensor& y) {
  const int64_t rows = turns_of(nest.rows);
  const int64_t columns = turns_of(nest.columns);
  const int64_t depth = turns_of(nest.depth);
  Sums weighed_b(depth);
  for_each_block_of(columns, tile_columns, depth, [&](int64_t column, int64_t k, Panels& panels) {
    nest.pack_b(positions_of(nest.columns, column, tile_columns, {.b = batch.b}),
                positions_of(nest.depth, k, tile_depth), panels);
    weigh_slices(panels, weights_of_columns(column, panels.lines()), &weighed_b[k]);
  });
  Sums residuals(round_up(rows, row_multiple));
  for_each_block_of(rows, tile_rows, depth, [&](int64_t row, int64_t k, Panels& panels) {
    pack(nest.a, &Position::a, positions_of(nest.rows, row, tile_rows, batch),
         positions_of(nest.depth, k, tile_depth), panels);
    weigh_lines(panels, &weighed_b[k], 1, &residuals[row]);
  });
  for_each_block_of(rows, tile_rows, columns, [&](int64_t row, int64_t column, Panels& panels) {
    const Positions lines = positions_of(nest.rows, row, tile_rows, batch);
    const Positions across = positions_of(nest.columns, column, tile_depth);
    const Sums weights = weights_of_columns(column, std::ssize(across));
    pack(y, &Position::y, lines, across, panels);
    weigh_lines(panels, weights.data(), -1, &residuals[row]);
    if (!nest.bias) return;
    pack(*nest.bias, &Position::bias, lines, across, panels);
    weigh_lines(panels, weights.data(), 1, &residuals[row]);
  });
  Indices wrong;
  for (int64_t row = 0; row < rows; ++row) {
    if (residuals[row] != 0) wrong.push_back(row);
  }
  return wrong;
}

}  // namespace ulpgate
