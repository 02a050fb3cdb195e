// The storage behind Noisy, for this folder's own use.
#pragma once

#include <cfloat>
#include <cmath>
#include <cstddef>
#include <vector>

namespace ulpgate {

#ifdef __x86_64__
using Quad = __float128;
#else
using Quad = long double;
#endif

// The kernel's accumulator, by the type of the reference that judges it.
template <class Real>
struct Accumulator;

template <>
struct Accumulator<double> {
  using Type = float;
  static constexpr double roundoff = 0x1p-24;
  static constexpr double tiny = FLT_MIN;
  static constexpr double largest = FLT_MAX;
};

template <>
struct Accumulator<Quad> {
  using Type = double;
  static constexpr Quad roundoff = 0x1p-53;
  static constexpr Quad tiny = DBL_MIN;
  static constexpr Quad largest = DBL_MAX;
};

template <class Real>
struct Triple {
  Real value;
  Real variance;
  Real error_bound;  // infinite where the result is unspecified: correct kernels disagree about it
};

// An array that is not zeroed when it grows. That would be a tenth of a reference's time.
template <class Real>
struct LeavesUnset : std::allocator<Real> {
  void construct(Real* /*place*/) {}
};
template <class Real>
using Numbers = std::vector<Real, LeavesUnset<Real>>;

template <class Real>
struct Triples {
  explicit Triples(size_t size) : value(size, 0), variance(size, 0), error_bound(size, 0) {}
  // For a caller that writes all of it.
  static Triples unset(size_t size) {
    Triples result(0);
    for (auto* part : {&result.value, &result.variance, &result.error_bound}) part->resize(size);
    return result;
  }

  size_t size() const { return value.size(); }
  Triple<Real> get(size_t i) const { return {value[i], variance[i], error_bound[i]}; }
  // A single element stands for every position.
  Triple<Real> broadcast(size_t i) const { return get(size() == 1 ? 0 : i); }
  void set(size_t i, const Triple<Real>& triple) {
    value[i] = triple.value;
    variance[i] = triple.variance;
    error_bound[i] = triple.error_bound;
  }

  Numbers<Real> value;
  Numbers<Real> variance;
  Numbers<Real> error_bound;
};

// <cmath> has no overloads for Quad.
Quad square_root(Quad x);
inline double square_root(double x) { return std::sqrt(x); }
inline Quad magnitude(Quad x) { return x < 0 ? -x : x; }
inline double magnitude(double x) { return std::abs(x); }

template <class Real>
Real square(Real x) {
  return x * x;
}

template <class Real>
bool finite(Real x) {
  return magnitude(x) < Real(INFINITY);
}

template <class Real>
bool subnormal(Real x) {
  return x != 0 && magnitude(x) < Accumulator<Real>::tiny;
}

// Whether the accumulator has this very value.
template <class Real>
bool is_held(Real x) {
  return static_cast<typename Accumulator<Real>::Type>(x) == x;
}

// A bound this small only allows for flushing, so it is worth no pass over the data.
constexpr double negligible_bound = 0x1p-100;

// The variance of one rounding to nearest.
template <class Real>
Real rounding_variance(Real value, Real roundoff = Accumulator<Real>::roundoff) {
  return square(value) * (square(roundoff) * Real(1.0 / 3));
}

}  // namespace ulpgate
