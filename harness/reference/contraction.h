// Sums of products, described as a nest of loops over two tensors. Matrix products, convolutions
// and their gradients differ only in their loops, and share one tiled reference.
#pragma once

#include <optional>
#include <vector>

#include "reference/reference.h"

namespace ulpgate {

constexpr size_t max_windows = 3;

// A loop, with the distance that one turn moves in each tensor.
struct Loop {
  int64_t size;
  int64_t a = 0;
  int64_t b = 0;
  int64_t y = 0;
  int64_t bias = 0;
  // It may move along one of b's windows instead of a plain axis.
  size_t window = 0;
  int64_t shift = 0;
};

// A padded axis of b. Its coordinate is (origin + the loops' shifts) / divisor; where that is
// not a whole number in [0, size), there is no term.
struct Window {
  int64_t origin;
  int64_t divisor;
  int64_t size;
  int64_t step;
};

// y[batch, rows, columns] = bias + the sum over depth of a[batch, rows, depth] * b[batch, depth,
// columns]
struct Contraction {
  Tensor a;
  Tensor b;
  std::optional<Tensor> bias = {};
  std::vector<Loop> batch = {};
  std::vector<Loop> rows = {};
  std::vector<Loop> columns = {};
  std::vector<Loop> depth = {};
  std::vector<Window> windows = {};
  bool is_plain_sum = false;  // `a` is ones, so no matrix unit computes it
};

// The `y` steps must be those of a dense tensor. `in_parts` is for a sum that kernels make of
// several.
Reference contraction_reference(Contraction contraction, const Context& context,
                                bool in_parts = false);

}  // namespace ulpgate
