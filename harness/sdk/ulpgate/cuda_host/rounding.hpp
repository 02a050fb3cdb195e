// The rounding modes that CUDA's intrinsics name by a suffix, and its conversions to integers.
#pragma once

#include <bit>
#include <cfenv>
#include <cmath>
#include <cstdint>
#include <limits>

// Expands `define(suffix, mode, ...)` for each.
// clang-format off
#define ULPGATE_FOR_EACH_ROUNDING(define, ...)                                 \
  define(rn, FE_TONEAREST, __VA_ARGS__) define(rz, FE_TOWARDZERO, __VA_ARGS__) \
  define(ru, FE_UPWARD, __VA_ARGS__)    define(rd, FE_DOWNWARD, __VA_ARGS__)
// clang-format on

namespace ulpgate::sdk::cuda_host {

// The compiler must take the value as new here, so it can neither fuse the operations on either
// side nor move them across a change of mode.
template <class T>
T opaque(T value) {
  asm volatile("" : "+m"(value) : : "memory");
  return value;
}

template <int Mode, class Operation, class... Operands>
auto in_rounding_mode(Operation operation, Operands... operands) {
  if constexpr (Mode == FE_TONEAREST) {
    return opaque(operation(opaque(operands)...));
  } else {
    const int earlier = std::fegetround();
    std::fesetround(Mode);
    const auto result = opaque(operation(opaque(operands)...));
    std::fesetround(earlier);
    return result;
  }
}

// It saturates. A NaN gives 0, or the sign bit alone if the integer or the source has 64 bits.
template <class Integer, class Real>
Integer to_integer(Real value, int mode) {
  using Limits = std::numeric_limits<Integer>;
  if (std::isnan(value)) {
    const bool is_wide = sizeof(Integer) == 8 || sizeof(Real) == 8;
    return is_wide ? static_cast<Integer>(uint64_t{1} << (8 * sizeof(Integer) - 1)) : 0;
  }
  const Real whole = mode == FE_TONEAREST  ? std::nearbyint(value)
                     : mode == FE_UPWARD   ? std::ceil(value)
                     : mode == FE_DOWNWARD ? std::floor(value)
                                           : std::trunc(value);
  if (whole >= static_cast<Real>(Limits::max())) return Limits::max();
  return whole <= static_cast<Real>(Limits::min()) ? Limits::min() : static_cast<Integer>(whole);
}

// A double that rounds to a narrower type as the exact `nearest + rest` would: if it is inexact,
// its last bit is set, so it is never taken for a tie.
inline double rounded_to_odd(double nearest, double rest) {
  const bool is_even = (std::bit_cast<uint64_t>(nearest) & 1) == 0;
  if (rest == 0 || !is_even || !std::isfinite(nearest)) return nearest;
  return std::nextafter(nearest, rest > 0 ? HUGE_VAL : -HUGE_VAL);
}

// The same for a sum. The rest is Knuth's TwoSum.
inline double sum_rounded_to_odd(double a, double b) {
  const double sum = a + b;
  const double from_b = sum - a;
  return rounded_to_odd(sum, (a - (sum - from_b)) + (b - from_b));
}

// The same for any number. A long double holds every 64-bit integer.
template <class Number>
double rounded_to_odd(Number value) {
  const auto nearest = static_cast<double>(value);
  if constexpr (std::numeric_limits<Number>::digits <= 53) return nearest;
  return rounded_to_odd(nearest, static_cast<double>(static_cast<long double>(value) - nearest));
}

}  // namespace ulpgate::sdk::cuda_host
