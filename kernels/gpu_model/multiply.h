// A product of matrices on a matrix unit. Every op of this back end is made of these.
#pragma once

#include <functional>
#include <span>
#include <ulpgate/matrix_units.hpp>

namespace ulpgate::kernels::gpu_model {

struct Multiplier {
  const sdk::MatrixUnit& unit;
  int64_t promote_every = 0;  // 0 means never
};

// The rows of a first factor, or the columns of a second.
struct Lines {
  int64_t count;
  sdk::Type type;
  // Gives a line's stored values along the depth, and their scales, which come as ones. A sum takes
  // the scales of its first term after each promotion.
  std::function<void(int64_t line, std::span<float> values, std::span<float> scales)> read;
};

using Store = std::function<void(int64_t row, int64_t column, float sum)>;

// In the order of the depth, from a zero accumulator.
void multiply(const Multiplier& multiplier, const Lines& rows, const Lines& columns, int64_t depth,
              const Store& store);

}  // namespace ulpgate::kernels::gpu_model
