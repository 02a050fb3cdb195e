#include "noise/panels.h"

#include <algorithm>
#include <array>
#include <bit>

#include "support/simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "noise/panels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace ulpgate::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using Tag = hn::CappedTag<double, Panels::width>;
constexpr int64_t width = Panels::width;
constexpr int64_t lanes = hn::MaxLanes(Tag());
// The sums of one kernel call fill three quarters of the registers.
constexpr int64_t kernel_rows = lanes == 8 ? 8 : 4;
constexpr int64_t kernel_vectors = 3;

HWY_INLINE const double* line_start(const Panels& panels, int64_t line) {
  return panels.values.data() + line / width * width * panels.depth + line % width;
}

HWY_INLINE void kernel(const Panels& a, int64_t row, const Panels& b, int64_t column,
                       double* HWY_RESTRICT sums) {
  const Tag tag;
  const double* left = line_start(a, row);
  const double* right0 = line_start(b, column);
  const double* right1 = line_start(b, column + lanes);
  const double* right2 = line_start(b, column + 2 * lanes);
  // NOLINTNEXTLINE(modernize-avoid-c-arrays): std::array's members are not built for the target.
  hn::Vec<Tag> totals[kernel_rows][kernel_vectors];
#pragma GCC unroll 8
  for (auto& line : totals) line[0] = line[1] = line[2] = hn::Zero(tag);
  for (int64_t k = 0; k < a.depth * width; k += width) {
    const auto b0 = hn::LoadU(tag, right0 + k);
    const auto b1 = hn::LoadU(tag, right1 + k);
    const auto b2 = hn::LoadU(tag, right2 + k);
#pragma GCC unroll 8
    for (int64_t i = 0; i < kernel_rows; ++i) {
      const auto factor = hn::Set(tag, left[k + i]);
      totals[i][0] = hn::MulAdd(factor, b0, totals[i][0]);
      totals[i][1] = hn::MulAdd(factor, b1, totals[i][1]);
      totals[i][2] = hn::MulAdd(factor, b2, totals[i][2]);
    }
  }
#pragma GCC unroll 8
  for (int64_t i = 0; i < kernel_rows; ++i) {
#pragma GCC unroll 3
    for (int64_t j = 0; j < kernel_vectors; ++j) {
      double* place = sums + (row + i) * b.lines + column + j * lanes;
      hn::StoreU(hn::Add(hn::LoadU(tag, place), totals[i][j]), tag, place);
    }
  }
}

void multiply_panels(const Panels& a, const Panels& b, double* sums) {
  // These columns of B stay in the second-level cache while the rows of A pass by.
  constexpr int64_t cached_columns = 6 * Panels::column_multiple;
  for (int64_t first = 0; first < b.lines; first += cached_columns) {
    const int64_t last = std::min(first + cached_columns, b.lines);
    for (int64_t row = 0; row < a.lines; row += kernel_rows) {
      for (int64_t column = first; column < last; column += kernel_vectors * lanes) {
        kernel(a, row, b, column, sums);
      }
    }
  }
}

// Ogita, Rump and Oishi's Dot2: the errors of each product and addition are summed beside them.
void multiply_panels_wide(const Panels& a, const Panels& b, double* HWY_RESTRICT high,
                          double* HWY_RESTRICT low) {
  for (int64_t column = 0; column < b.lines; column += width) {
    const double* HWY_RESTRICT right = line_start(b, column);
    for (int64_t row = 0; row < a.lines; ++row) {
      const double* HWY_RESTRICT left = line_start(a, row);
      const int64_t place = row * b.lines + column;
      for (int64_t k = 0; k < a.depth * width; k += width) {
#pragma omp simd
        for (int64_t j = 0; j < width; ++j) {
          const double product = left[k] * right[k + j];
          const double before = high[place + j];
          const double total = before + product;
          const double part = total - before;
          low[place + j] += ((before - (total - part)) + (product - part)) +
                            std::fma(left[k], right[k + j], -product);
          high[place + j] = total;
        }
      }
    }
  }
}

void count_and_square_panels(Panels& panels, OrdinaryRange range, double* nonzeros,
                             double* unusual) {
  const Tag tag;
  const auto one = hn::Set(tag, 1);
  const auto top_bits = hn::Set(tag, std::bit_cast<double>(~uint64_t{0} << 29));
  for (int64_t line = 0; line < panels.lines; line += lanes) {
    double* values = panels.values.data() + (line_start(panels, line) - panels.values.data());
    auto zeros = hn::Zero(tag);
    auto in_range = hn::Zero(tag);
    for (int64_t k = 0; k < panels.depth * width; k += width) {
      const auto size = hn::Abs(hn::LoadU(tag, values + k));
      const auto ordinary = hn::And(hn::Ge(size, hn::Set(tag, range.smallest)),
                                    hn::Le(size, hn::Set(tag, range.largest)));
      zeros = hn::Add(zeros, hn::IfThenElseZero(hn::Eq(size, hn::Zero(tag)), one));
      in_range = hn::Add(in_range, hn::IfThenElseZero(ordinary, one));
      hn::StoreU(hn::And(hn::Mul(size, size), top_bits), tag, values + k);
    }
    const auto others = hn::Sub(hn::Set(tag, static_cast<double>(panels.depth)), zeros);
    hn::StoreU(hn::Add(hn::LoadU(tag, nonzeros + line), others), tag, nonzeros + line);
    hn::StoreU(hn::Add(hn::LoadU(tag, unusual + line), hn::Sub(others, in_range)), tag,
               unusual + line);
  }
}

}  // namespace ulpgate::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ulpgate {

HWY_EXPORT(multiply_panels);
HWY_EXPORT(multiply_panels_wide);
HWY_EXPORT(count_and_square_panels);

void multiply(const Panels& a, const Panels& b, double* sums) {
  HWY_DYNAMIC_DISPATCH(multiply_panels)(a, b, sums);
}

void multiply_wide(const Panels& a, const Panels& b, double* high, double* low) {
  HWY_DYNAMIC_DISPATCH(multiply_panels_wide)(a, b, high, low);
}

void count_and_square(Panels& panels, OrdinaryRange range, double* nonzeros, double* unusual) {
  HWY_DYNAMIC_DISPATCH(count_and_square_panels)(panels, range, nonzeros, unusual);
}

}  // namespace ulpgate
#endif
