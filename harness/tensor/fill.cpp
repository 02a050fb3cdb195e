#include "tensor/fill.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <numbers>

#include "support/parallel.h"
#include "support/simd.h"
#include "tensor/digest.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tensor/fill.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

// Plain branch-free loops, which the compiler vectorises for each of Highway's targets.
HWY_BEFORE_NAMESPACE();
namespace ulpgate::HWY_NAMESPACE {

// The finaliser of SplitMix64.
HWY_INLINE uint64_t mix(uint64_t bits) {
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
  return bits ^ (bits >> 31);
}

// For whole numbers below 2^52; AVX2 has no instruction for it.
HWY_INLINE double to_double(uint64_t whole) {
  return std::bit_cast<double>(whole | 0x4330000000000000) - 0x1p52;
}

// In (0, 1).
HWY_INLINE double unit_interval(uint64_t bits) { return (to_double(bits >> 12) + 0.5) * 0x1p-52; }

// The series below are good to about 1e-9, which is ample for a distribution.
HWY_INLINE double logarithm(double x) {
  constexpr uint64_t root_half = 0x3fe6a09e667f3bcd;
  const uint64_t shifted = std::bit_cast<uint64_t>(x) + (0x3ff0000000000000 - root_half);
  const auto mantissa = std::bit_cast<double>((shifted & 0x000fffffffffffff) + root_half);
  const double s = (mantissa - 1) / (mantissa + 1);
  const double t = s * s;
  const double series = 2 + t * (2.0 / 3 + t * (2.0 / 5 + t * (2.0 / 7 + t * (2.0 / 9))));
  return (to_double(shifted >> 52) - 1023) * std::numbers::ln2 + s * series;
}

// For |x| <= pi/2.
HWY_INLINE double sine(double x) {
  const double t = x * x;
  const double tail = 1.0 / 362880 - t * (1.0 / 39916800 - t * (1.0 / 6227020800));
  return x * (1 - t * (1.0 / 6 - t * (1.0 / 120 - t * (1.0 / 5040 - t * tail))));
}

HWY_INLINE double exponential(double x) {
  const double clamped = std::clamp(x, -800.0, 800.0);
  const double twos = std::floor(clamped * std::numbers::log2e + 0.5);
  const double rest = clamped - twos * std::numbers::ln2;
  double series = 1;
  for (int term = 10; term > 0; --term) series = 1 + series * rest / term;
  return std::ldexp(series, static_cast<int>(twos));
}

// Box and Muller's transform, 32 bits for the radius and 32 for the angle.
HWY_INLINE double radius_squared(uint64_t bits) {
  return -2 * logarithm((to_double(bits >> 32) + 0.5) * 0x1p-32);
}

HWY_INLINE double standard_normal(uint64_t bits, double square) {
  const double turn = (to_double(bits & 0xffffffff) + 0.5) * 0x1p-32 - 0.5;
  return std::sqrt(square) * sine(turn * std::numbers::pi);
}

HWY_INLINE double special_value(uint64_t bits, const FloatFormat& format) {
  const double least = format.smallest_normal * 2 * format.unit_roundoff();
  const std::array<double, 7> magnitudes = {
      0,        least, format.smallest_normal - least, format.smallest_normal, format.largest,
      INFINITY, NAN};
  const double magnitude = magnitudes[(bits >> 1) % magnitudes.size()];
  return (bits & 1) != 0 && !std::isnan(magnitude) ? -magnitude : magnitude;
}

// The counters are overwritten.
void draw(const Fill& fill, DType dtype, uint64_t key, int64_t* HWY_RESTRICT counters, size_t count,
          double* HWY_RESTRICT values) {
  auto* const bits = reinterpret_cast<uint64_t*>(counters);
  for (size_t i = 0; i < count; ++i) bits[i] = mix(key + bits[i]);
  const double first = fill.first;
  const double second = fill.second;
  switch (fill.kind) {
    case Fill::Kind::normal:
    case Fill::Kind::lognormal:
      // In one loop, the chain of dependent steps is too long for the CPU to overlap.
      for (size_t i = 0; i < count; ++i) values[i] = radius_squared(bits[i]);
      for (size_t i = 0; i < count; ++i)
        values[i] = first + second * standard_normal(bits[i], values[i]);
      if (fill.kind == Fill::Kind::normal) return;
      for (size_t i = 0; i < count; ++i) values[i] = exponential(values[i]);
      return;
    case Fill::Kind::uniform:
      for (size_t i = 0; i < count; ++i) {
        const double share = unit_interval(bits[i]);
        values[i] = std::min(std::max(first * (1 - share) + second * share, first), second);
      }
      return;
    case Fill::Kind::integers:
      for (size_t i = 0; i < count; ++i) {
        values[i] = first + std::floor(unit_interval(bits[i]) * (second - first + 1));
      }
      return;
    case Fill::Kind::constant:
      std::fill_n(values, count, first);
      return;
    case Fill::Kind::special:
      for (size_t i = 0; i < count; ++i) {
        values[i] = unit_interval(mix(bits[i])) < first
                        ? special_value(bits[i], format_of(dtype))
                        : standard_normal(bits[i], radius_squared(bits[i]));
      }
      return;
    case Fill::Kind::probe:
      for (size_t i = 0; i < count; ++i) {
        const double whole = std::floor(unit_interval(bits[i]) * 2 * first) - first;
        values[i] = whole < 0 ? whole : whole + 1;
      }
      return;
    case Fill::Kind::either:
      for (size_t i = 0; i < count; ++i) values[i] = bits[i] >> 63 != 0 ? second : first;
      return;
  }
}

}  // namespace ulpgate::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ulpgate {

HWY_EXPORT(draw);

void fill_tensor(const Tensor& tensor, const Fill& fill, uint64_t seed, std::string_view name,
                 const AdjustBlock& adjust) {
  constexpr int64_t task_size = int64_t{1} << 17;
  const uint64_t key = hash(name, seed);
  // An element's counter is a sum over the axes, with an odd step for each, from the last.
  Strides steps(tensor.shape().size());
  for (size_t axis = 0; axis < steps.size(); ++axis) {
    steps[axis] = static_cast<int64_t>(hash("axis", steps.size() - 1 - axis) | 1);
  }
  parallel_for(divide_up(tensor.count(), task_size), [&](int64_t task) {
    const int64_t end = std::min((task + 1) * task_size, tensor.count());
    std::vector<double> values;
    for_each_block(task * task_size, end, [&](int64_t first, int64_t count) {
      Indices counters = offsets_of_range(first, count, tensor.shape(), steps);
      values.resize(count);
      HWY_DYNAMIC_DISPATCH(draw)
      (fill, tensor.dtype(), key, counters.data(), values.size(), values.data());
      if (adjust) adjust(first, values);
      tensor.store(first, values);
    });
  });
}

}  // namespace ulpgate
#endif
