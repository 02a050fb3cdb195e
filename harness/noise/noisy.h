// The number type that references are written in: an array of exact values, each with the
// variance of a correct kernel's rounding error and a worst-case allowance, the error bound.
// A formula written over it yields its own budget. See docs/judging.md.
#pragma once

#include <span>
#include <variant>
#include <vector>

#include "noise/triples.h"
#include "support/loops.h"
#include "tensor/dtype.h"

namespace ulpgate {

// Reference values for the judge, in doubles.
struct Expected {
  std::vector<double> value;
  std::vector<double> low;  // what `value` lacks of a wider reference; empty if it lacks nothing
  std::vector<double> deviation;
  std::vector<double> error_bound;
};

// The shorter of two operands has one element for each run of the longer, such as a row's sum.
// References for f64 kernels are quads, the others doubles.
class Noisy {
 public:
  template <class Real>
  explicit Noisy(Triples<Real> triples) : triples_(std::move(triples)) {}

  // A kernel's inputs, whose subnormals it may flush to zero.
  static Noisy input(DType accumulator, std::span<const double> values);
  static Noisy zeros(DType accumulator, size_t count) {
    return input(accumulator, std::vector<double>(count));
  }
  // A literal in this array's precision, which the kernel holds rounded.
  Noisy constant(long double value) const;
  // A result about which correct kernels disagree: anything passes.
  Noisy unspecified() const;

  // The same noise around zero.
  Noisy error() const;
  Noisy without_noise() const;

  size_t size() const;
  std::vector<double> values() const;
  Expected expected() const;

  Noisy gather(const std::vector<int64_t>& indices) const;
  // Overwrites the elements from `first` on.
  void assign(size_t first, const Noisy& part);
  void assign(const std::vector<int64_t>& indices, const Noisy& part);

  template <class Visit>
  decltype(auto) visit(Visit&& visit) const& {
    return std::visit(std::forward<Visit>(visit), triples_);
  }
  // A visitor that takes the storage by value then gets it without a copy.
  template <class Visit>
  decltype(auto) visit(Visit&& visit) && {
    return std::visit(std::forward<Visit>(visit), std::move(triples_));
  }

  // The storage, for a caller that knows its precision from another array.
  template <class Real>
  const Triples<Real>& as() const& {
    return std::get<Triples<Real>>(triples_);
  }
  template <class Real>
  Triples<Real> as() && {
    return std::get<Triples<Real>>(std::move(triples_));
  }

 private:
  std::variant<Triples<double>, Triples<Quad>> triples_;
};

// Calls `visit` with a value of the type that references for this accumulator are computed in.
template <class Visit>
Noisy with_reference_type(DType accumulator, Visit&& visit) {
  return accumulator == DType::f64 ? Noisy(visit(Quad{})) : Noisy(visit(double{}));
}

// What one value takes.
inline int64_t bytes_of_noisy(DType accumulator) {
  return accumulator == DType::f64 ? sizeof(Triple<Quad>) : sizeof(Triple<double>);
}

Noisy operator-(const Noisy& x);
Noisy operator+(const Noisy& a, const Noisy& b);
Noisy operator-(const Noisy& a, const Noisy& b);
Noisy operator*(const Noisy& a, const Noisy& b);
Noisy operator/(const Noisy& a, const Noisy& b);
inline Noisy operator+(long double a, const Noisy& b) { return b.constant(a) + b; }
inline Noisy operator-(long double a, const Noisy& b) { return b.constant(a) - b; }
inline Noisy operator*(long double a, const Noisy& b) { return b.constant(a) * b; }
inline Noisy operator/(long double a, const Noisy& b) { return b.constant(a) / b; }

// Unlike x * x, it knows that both factors have the same error.
Noisy squared(const Noisy& x);
Noisy sqrt(const Noisy& x);
Noisy rsqrt(const Noisy& x);
Noisy exp(const Noisy& x);
Noisy exp2(const Noisy& x);
Noisy expm1(const Noisy& x);
Noisy log(const Noisy& x);
Noisy log2(const Noisy& x);
Noisy log1p(const Noisy& x);
Noisy sin(const Noisy& x);
Noisy cos(const Noisy& x);
Noisy erf(const Noisy& x);
Noisy tanh(const Noisy& x);
Noisy pow(const Noisy& base, const Noisy& exponent);

// max(x, 0), or NaN. Noise passes wherever it could lift x above zero.
Noisy rectified(const Noisy& x);
// The largest of each of `runs` equal runs: NaN if it holds one, and -inf if it is empty.
Noisy maxima(const Noisy& x, size_t runs);

bool may_overflow(const Noisy& x);
// For an inner result: unspecified where it is finite, but overflows in the kernel.
Noisy within_range(Noisy x);
// `x`, but unspecified wherever `other` is: another way to compute it, of the same size.
Noisy unspecified_with(const Noisy& x, const Noisy& other);
// For a function that jumps at zero: unspecified where the kernel may have flushed x.
Noisy unspecified_if_flushed(const Noisy& x);
// Allows for one more rounding, where kernels scale a value before they use it.
inline Noisy prescaled(const Noisy& x) { return 1 * x; }
// `result`, of one operation on `a` and `b`, without noise where they have none and it needs no
// rounding.
Noisy exact_if_it_fits(const Noisy& result, const Noisy& a, const Noisy& b);
// Unspecified where a variance is not finite.
Noisy with_more_noise(Noisy x, const std::vector<double>& variances);
// Allows for one rounding to a narrower format.
Noisy rounded(const Noisy& x, const FloatFormat& format);

// `chosen` where the test holds for the value of `subject`, and `otherwise` elsewhere.
template <class Test>
Noisy where(const Noisy& subject, Test test, const Noisy& chosen, const Noisy& otherwise) {
  return subject.visit([&]<class Real>(const Triples<Real>& tested) {
    Triples<Real> result(tested.size());
    for (size_t i = 0; i < result.size(); ++i) {
      const Triples<Real>& source =
          (test(static_cast<double>(tested.value[i])) ? chosen : otherwise).template as<Real>();
      result.set(i, source.broadcast(i));
    }
    return Noisy(std::move(result));
  });
}

// `value`, but unspecified where the test holds for `subject`.
template <class Test>
Noisy unspecified_where(const Noisy& subject, Test test, Noisy value) {
  const int64_t found = subject.visit([&](const auto& tested) {
    return count_where(tested.size(),
                       [&](size_t i) { return test(static_cast<double>(tested.value[i])); });
  });
  if (found == 0 && value.size() == subject.size()) return value;
  return where(subject, test, value.constant(0).unspecified(), value);
}

// Objects, not functions, so that the loops above inline them.
inline constexpr auto is_nan = [](double value) { return std::isnan(value); };
inline constexpr auto is_infinite = [](double value) { return std::abs(value) == INFINITY; };
inline constexpr auto is_not_finite = [](double value) { return !finite<double>(value); };
inline constexpr auto is_minus_infinity = [](double value) { return value == -INFINITY; };

}  // namespace ulpgate
