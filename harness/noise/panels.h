// The reference's own GEMM. It shares no code with the libraries under test, and gives the same
// bits on every instruction set: products are exact, and each sum has one fixed order.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <vector>

#include "noise/sum.h"

namespace ulpgate {

// A block of an operand, in panels of a few lines (rows of A, or columns of B) that are stored
// depth by depth, so that the kernel reads memory in order. Lines past the last are zero.
template <class Real>
class PanelsOf {
 public:
  static constexpr int64_t width = 64 / sizeof(Real);

  // The values are then undefined.
  void resize(int64_t lines, int64_t depth) {
    lines_ = lines;
    depth_ = depth;
    const size_t needed = (lines + width - 1) / width * depth;
    if (needed > capacity_) slices_.reset(new Slice[capacity_ = needed]);
  }

  int64_t lines() const { return lines_; }
  int64_t depth() const { return depth_; }
  // A line's values lie `width` apart.
  Real* line(int64_t number) const {
    return reinterpret_cast<Real*>(slices_.get() + number / width * depth_) + number % width;
  }

 private:
  struct alignas(64) Slice {
    std::array<Real, width> values;
  };

  int64_t lines_ = 0;
  int64_t depth_ = 0;
  size_t capacity_ = 0;
  std::unique_ptr<Slice[]> slices_;  // NOLINT(modernize-avoid-c-arrays): a vector would zero them.
};

using Panels = PanelsOf<double>;

// What the numbers of lines of A and of B must be multiples of.
constexpr int64_t row_multiple = Panels::width;
constexpr int64_t column_multiple = PanelsOf<float>::width;

// sums[row * b.lines() + column] += the products, for operands no wider than f32.
void multiply(const Panels& a, const Panels& b, double* sums);
// The same, at twice the speed, if all are whole numbers so small that f32 holds their sums.
class WholeMultiplier {
 public:
  // Otherwise it returns false, and has added nothing.
  bool multiply(const Panels& a, const Panels& b, double* sums);

 private:
  PanelsOf<float> a_;
  PanelsOf<float> b_;
};
// The same in double-double arithmetic, for f64 operands.
void multiply_wide(const Panels& a, const Panels& b, double* high, double* low);

// What the budget needs to know of a tile's operands, gathered block by block.
class OperandStats {
 public:
  OperandStats(int64_t rows, int64_t columns, OrdinaryRange range);

  // Spoils the panels.
  void add(Panels& a, Panels& b);

  // The sums of the squared products, laid out as the sums are: short by at most a thousandth.
  std::vector<double> squares;
  // For each row, then for each column: the values that are not zero, and those not ordinary.
  std::vector<double> nonzeros;
  std::vector<double> unusual;

 private:
  OrdinaryRange range_;
  PanelsOf<float> narrow_a_;
  PanelsOf<float> narrow_b_;
};

}  // namespace ulpgate
