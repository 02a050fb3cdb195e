// The reference's own GEMM. It shares no code with the libraries under test, and gives the same
// bits on every instruction set: products are exact, and each sum has one fixed order.
#pragma once

#include <cstdint>
#include <vector>

#include "noise/sum.h"

namespace ulpgate {

// A block of an operand, in panels of eight lines (rows of A, or columns of B) that are stored
// depth by depth, so that the kernel reads memory in order. Lines past the last are zero.
struct Panels {
  static constexpr int64_t width = 8;
  // The widest kernel takes three panels of B at once.
  static constexpr int64_t column_multiple = 3 * width;

  int64_t lines = 0;  // a multiple of the width
  int64_t depth = 0;
  std::vector<double> values;
};

// sums[row * b.lines + column] += the products, for operands no wider than f32.
void multiply(const Panels& a, const Panels& b, double* sums);
// The same in double-double arithmetic, for f64 operands.
void multiply_wide(const Panels& a, const Panels& b, double* high, double* low);

// Adds to each line's count of values that are not zero, and of those that are not ordinary.
// Then squares the values, cut to 24 bits so that their products are exact.
void count_and_square(Panels& panels, OrdinaryRange range, double* nonzeros, double* unusual);

}  // namespace ulpgate
