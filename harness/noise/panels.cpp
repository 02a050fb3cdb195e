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

constexpr int64_t width = Panels::width;

template <class Real>
using Tag = hn::CappedTag<Real, PanelsOf<Real>::width>;
// The sums of one kernel call fill three quarters of the registers.
constexpr int64_t kernel_rows = hn::MaxLanes(Tag<double>()) == 8 ? 8 : 4;
constexpr int64_t kernel_vectors = 3;

// NOLINTBEGIN(modernize-avoid-c-arrays): std::array's members are not built for the target.
template <int64_t Vectors, class Real>
HWY_NOINLINE void kernel(const PanelsOf<Real>& a, int64_t row, const PanelsOf<Real>& b,
                         int64_t column, double* HWY_RESTRICT sums) {
  const Tag<Real> tag;
  constexpr int64_t lanes = hn::MaxLanes(Tag<Real>());
  constexpr int64_t step = PanelsOf<Real>::width;
  double* const corner = sums + row * b.lines() + column;
  const Real* left = a.line(row);
  const Real* right[Vectors];
  hn::Vec<Tag<Real>> totals[kernel_rows][Vectors];
#pragma GCC unroll 3
  for (int64_t j = 0; j < Vectors; ++j) {
    right[j] = b.line(column + j * lanes);
#pragma GCC unroll 8
    for (auto& of_row : totals) of_row[j] = hn::Zero(tag);
  }
  for (int64_t i = 0; i < kernel_rows; ++i) {
    for (int64_t j = 0; j <= Vectors * lanes; j += width)
      __builtin_prefetch(corner + i * b.lines() + j, 1, 2);
  }
  for (int64_t k = 0; k < a.depth() * step; k += step) {
    hn::Vec<Tag<Real>> others[Vectors];
#pragma GCC unroll 3
    for (int64_t j = 0; j < Vectors; ++j) others[j] = hn::Load(tag, right[j] + k);
#pragma GCC unroll 8
    for (int64_t i = 0; i < kernel_rows; ++i) {
      const auto factor = hn::Set(tag, left[k + i]);
#pragma GCC unroll 3
      for (int64_t j = 0; j < Vectors; ++j)
        totals[i][j] = hn::MulAdd(factor, others[j], totals[i][j]);
    }
  }
  Real parts[kernel_rows][Vectors * lanes];
#pragma GCC unroll 8
  for (int64_t i = 0; i < kernel_rows; ++i) {
#pragma GCC unroll 3
    for (int64_t j = 0; j < Vectors; ++j) hn::StoreU(totals[i][j], tag, parts[i] + j * lanes);
  }
  for (int64_t i = 0; i < kernel_rows; ++i) {
#pragma omp simd
    for (int64_t j = 0; j < Vectors * lanes; ++j) corner[i * b.lines() + j] += parts[i][j];
  }
}
// NOLINTEND(modernize-avoid-c-arrays)

template <class Real>
void multiply_any(const PanelsOf<Real>& a, const PanelsOf<Real>& b, double* sums) {
  constexpr int64_t lanes = hn::MaxLanes(Tag<Real>());
  // These columns of B stay in the second-level cache while the rows of A pass by.
  constexpr int64_t cached_columns = 6 * kernel_vectors * PanelsOf<Real>::width;
  for (int64_t first = 0; first < b.lines(); first += cached_columns) {
    const int64_t last = std::min(first + cached_columns, b.lines());
    for (int64_t row = 0; row < a.lines(); row += kernel_rows) {
      int64_t column = first;
      for (; column + kernel_vectors * lanes <= last; column += kernel_vectors * lanes) {
        kernel<kernel_vectors>(a, row, b, column, sums);
      }
      for (; column < last; column += lanes) kernel<1>(a, row, b, column, sums);
    }
  }
}

void multiply_panels(const Panels& a, const Panels& b, double* sums) { multiply_any(a, b, sums); }

void multiply_narrow_panels(const PanelsOf<float>& a, const PanelsOf<float>& b, double* sums) {
  multiply_any(a, b, sums);
}

// Ogita, Rump and Oishi's Dot2: the errors of each product and addition are summed beside them.
void multiply_panels_wide(const Panels& a, const Panels& b, double* HWY_RESTRICT high,
                          double* HWY_RESTRICT low) {
  for (int64_t column = 0; column < b.lines(); column += width) {
    const double* HWY_RESTRICT right = b.line(column);
    for (int64_t row = 0; row < a.lines(); ++row) {
      const double* HWY_RESTRICT left = a.line(row);
      const int64_t place = row * b.lines() + column;
      for (int64_t k = 0; k < a.depth() * width; k += width) {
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

// Squares are cut to so few bits that the product of two is exact.
constexpr uint64_t top_bits(int count) { return ~uint64_t{0} << (53 - count); }

// Squares of these, and products of two such squares, are normal numbers in f32.
constexpr OrdinaryRange narrow_range = {0x1p-31, 0x1p29};

// Adds to each line's count of values that are not zero. Returns whether all of them are in the
// narrow range, and so ordinary too; only then are the squares valid.
bool count_and_square(const Panels& panels, double* nonzeros, PanelsOf<float>& squares) {
  const Tag<double> tag;
  const hn::Rebind<float, Tag<double>> narrow_tag;
  const auto one = hn::Set(tag, 1);
  const auto kept_bits = hn::Set(tag, std::bit_cast<double>(top_bits(12)));
  squares.resize(panels.lines(), panels.depth());
  bool narrow = true;
  for (int64_t line = 0; line < panels.lines(); line += hn::Lanes(tag)) {
    const double* values = panels.line(line);
    float* narrow_squares = squares.line(line);
    auto zeros = hn::Zero(tag);
    auto narrow_values = hn::Zero(tag);
    for (int64_t k = 0; k < panels.depth(); ++k) {
      const auto size = hn::Abs(hn::Load(tag, values + k * width));
      const auto fits = hn::And(hn::Ge(size, hn::Set(tag, narrow_range.smallest)),
                                hn::Le(size, hn::Set(tag, narrow_range.largest)));
      zeros = hn::Add(zeros, hn::IfThenElseZero(hn::Eq(size, hn::Zero(tag)), one));
      narrow_values = hn::Add(narrow_values, hn::IfThenElseZero(fits, one));
      hn::StoreU(hn::DemoteTo(narrow_tag, hn::And(hn::Mul(size, size), kept_bits)), narrow_tag,
                 narrow_squares + k * PanelsOf<float>::width);
    }
    const auto others = hn::Sub(hn::Set(tag, static_cast<double>(panels.depth())), zeros);
    hn::StoreU(hn::Add(hn::LoadU(tag, nonzeros + line), others), tag, nonzeros + line);
    narrow = narrow && hn::AllTrue(tag, hn::Eq(others, narrow_values));
  }
  return narrow;
}

// Returns the largest magnitude, or infinity unless all are whole numbers.
double narrow_whole_numbers(const Panels& panels, PanelsOf<float>& narrow) {
  const Tag<double> tag;
  const hn::Rebind<float, Tag<double>> narrow_tag;
  narrow.resize(panels.lines(), panels.depth());
  auto largest = hn::Zero(tag);
  for (int64_t line = 0; line < panels.lines(); line += hn::Lanes(tag)) {
    const double* values = panels.line(line);
    float* narrow_values = narrow.line(line);
    for (int64_t k = 0; k < panels.depth(); ++k) {
      const auto value = hn::Load(tag, values + k * width);
      largest = hn::Max(largest, hn::IfThenElse(hn::Eq(hn::Round(value), value), hn::Abs(value),
                                                hn::Set(tag, INFINITY)));
      hn::StoreU(hn::DemoteTo(narrow_tag, value), narrow_tag,
                 narrow_values + k * PanelsOf<float>::width);
    }
  }
  return hn::GetLane(hn::MaxOfLanes(tag, largest));
}

}  // namespace ulpgate::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ulpgate {
namespace {

// Adds to each line's count of values that are not ordinary, and squares the values in place.
void count_and_square_widely(Panels& panels, OrdinaryRange range, double* unusual) {
  for (int64_t line = 0; line < panels.lines(); line += Panels::width) {
    double* values = panels.line(line);
    for (int64_t i = 0; i < panels.depth() * Panels::width; ++i) {
      unusual[line + i % Panels::width] += range.holds(values[i]) ? 0 : 1;
      values[i] = std::bit_cast<double>(std::bit_cast<uint64_t>(square(values[i])) &
                                        HWY_NAMESPACE::top_bits(24));
    }
  }
}

}  // namespace

HWY_EXPORT(multiply_panels);
HWY_EXPORT(multiply_narrow_panels);
HWY_EXPORT(multiply_panels_wide);
HWY_EXPORT(count_and_square);
HWY_EXPORT(narrow_whole_numbers);

void multiply(const Panels& a, const Panels& b, double* sums) {
  HWY_DYNAMIC_DISPATCH(multiply_panels)(a, b, sums);
}

bool WholeMultiplier::multiply(const Panels& a, const Panels& b, double* sums) {
  const double in_a = HWY_DYNAMIC_DISPATCH(narrow_whole_numbers)(a, a_);
  if (in_a == INFINITY) return false;
  const double in_b = HWY_DYNAMIC_DISPATCH(narrow_whole_numbers)(b, b_);
  const bool fits = in_a * in_b * static_cast<double>(a.depth()) <= 0x1p24;
  if (fits) HWY_DYNAMIC_DISPATCH(multiply_narrow_panels)(a_, b_, sums);
  return fits;
}

void multiply_wide(const Panels& a, const Panels& b, double* high, double* low) {
  HWY_DYNAMIC_DISPATCH(multiply_panels_wide)(a, b, high, low);
}

OperandStats::OperandStats(int64_t rows, int64_t columns, OrdinaryRange range)
    : squares(rows * columns), nonzeros(rows + columns), unusual(rows + columns), range_(range) {}

void OperandStats::add(Panels& a, Panels& b) {
  const bool a_fits = HWY_DYNAMIC_DISPATCH(count_and_square)(a, nonzeros.data(), narrow_a_);
  const bool b_fits = HWY_DYNAMIC_DISPATCH(count_and_square)(b, &nonzeros[a.lines()], narrow_b_);
  if (a_fits && b_fits) {
    HWY_DYNAMIC_DISPATCH(multiply_narrow_panels)(narrow_a_, narrow_b_, squares.data());
    return;
  }
  count_and_square_widely(a, range_, unusual.data());
  count_and_square_widely(b, range_, &unusual[a.lines()]);
  multiply(a, b, squares.data());
}

}  // namespace ulpgate
#endif
