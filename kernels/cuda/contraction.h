// y[batch, row, column] = bias + the sum over depth of a[batch, row, depth] b[batch, depth, column]
//
// Each of the four indices stands for a nest of loops, so this one form holds matmul, its sums
// over a broadcast batch, and every direction of a convolution.
#pragma once

#include "cuda/kernels.h"
#include "cuda/space.h"

namespace ulpgate::kernels::cuda {

// An axis of b whose coordinate is (origin + column's shift + depth's shift) / divisor. Where
// that is no whole number from 0 up to `size`, b is zero.
struct Window {
  int64_t origin = 0;
  int64_t divisor = 1;
  int64_t size = 1;
  int64_t stride = 0;
};

struct Contraction {
  // What a loop steps through: the arrays, then a shift for each window.
  enum Slot { in_a, in_b, in_y, in_bias, first_window };
  static constexpr int window_count = 3;
  using Loops = Space<first_window + window_count>;

  Pointer a;
  Pointer b;
  Pointer y;
  Pointer bias = {};
  Loops batch = {};
  Loops rows = {};
  Loops columns = {};
  Loops depth = {};
  std::array<Window, window_count> windows = {};
};

void contract(const Contraction& contraction);

// The ops that are built on it.
Kernels matmul_kernels();
Kernels conv_kernels();

}  // namespace ulpgate::kernels::cuda
