#include "noise/roundings.h"

#include "noise/propagation.h"
#include "noise/sum.h"

namespace ulpgate {
namespace {

template <class Real>
double nearest_in(const FloatFormat& format, Real value) {
  const auto exact = static_cast<double>(value);
  return format.digits >= DBL_MANT_DIG
             ? exact
             : round_to_digits(exact, format.digits, format.smallest_normal);
}

template <class Real>
Triple<Real> exact_if(bool known, const Triple<Real>& x) {
  return known ? Triple<Real>{x.value, 0, 0} : x;
}

}  // namespace

Noisy literal(DType accumulator, double value) {
  const auto rule = [&]<class Real>(Triple<Real> x) {
    const Real error = nearest_in(accumulator_format(accumulator), value) - value;
    if (finite(error) && error != 0)
      x.variance = std::max(square(error), rounding_variance(x.value));
    return x;
  };
  return map_triples(rule, Noisy::input(accumulator, {&value, 1}));
}

Noisy maybe_rounded(const Noisy& x, const FloatFormat& format, bool at_any_scale) {
  const auto rule = [=]<class Real>(Triple<Real> result) {
    const Real size = magnitude(result.value);
    const Real roundoff = format.unit_roundoff();
    if (roundoff <= Accumulator<Real>::roundoff || !finite(size)) return result;
    if (size > format.largest) return Triple<Real>{result.value, 0, INFINITY};
    if (is_exact(result) && nearest_in(format, size) == size) return result;
    const Real to_an_end = at_any_scale ? size : std::min(size, magnitude(1 - size));
    result.variance +=
        std::min(rounding_variance(std::max<Real>(size, format.smallest_normal), roundoff),
                 square(to_an_end + result.error_bound) + result.variance);
    return result;
  };
  return map_triples(rule, x);
}

Noisy scaled_first(Noisy logits) {
  constexpr double largest_scaled_logit = 0x1p20;
  return std::move(logits).visit([]<class Real>(Triples<Real> x) {
    for_each_index(x.size(), [values = x.value.data(), variances = x.variance.data()](size_t i) {
      variances[i] +=
          magnitude(values[i]) < largest_scaled_logit ? rounding_variance(values[i]) : 0;
    });
    return Noisy(std::move(x));
  });
}

Noisy through_reciprocal(Noisy quotient) {
  // It is within one ULP, which is two unit roundoffs, and a constant divisor's is the same
  // throughout.
  constexpr double roundoffs = 1.5;
  return std::move(quotient).visit([]<class Real>(Triples<Real> result) {
    for_each_index(result.size(), [values = result.value.data(),
                                   variances = result.variance.data()](size_t i) {
      variances[i] +=
          finite(values[i]) ? square(roundoffs * Accumulator<Real>::roundoff * values[i]) : 0;
    });
    return Noisy(std::move(result));
  });
}

Noisy through_logsumexp(const Noisy& total, const Noisy& largest) {
  const auto rule = []<class Real>(Triple<Real> sum, const Triple<Real>& logarithm) {
    if (finite(sum.value + logarithm.value)) sum.variance += square(sum.value) * logarithm.variance;
    return sum;
  };
  return map_triples(rule, total, largest.without_noise() + log(total.without_noise()));
}

Noisy whole_result(const Noisy& result, const Noisy& a, const Noisy& b) {
  const auto rule = [](const auto& whole, const auto& x, const auto& y) {
    return exact_if(is_exact(x) && is_exact(y) && magnitude(whole.value) < first_inexact, whole);
  };
  return map_triples(rule, result, a, b);
}

Noisy exact_if_a_shift(const Noisy& quotient, const Noisy& a, const Noisy& b) {
  const auto rule = [](const auto& result, const auto& x, const auto& y) {
    const bool shifts = is_exact(y) && is_power_of_two(static_cast<double>(y.value));
    return exact_if(is_exact(x) && (shifts || x.value == 0) && finite(result.error_bound) &&
                        is_held(result.value) && !subnormal(result.value),
                    result);
  };
  return map_triples(rule, quotient, a, b);
}

Noisy exact_where(const Noisy& result, const Noisy& x, bool (*test)(double, double)) {
  const auto rule = [test](const auto& value, const auto& at) {
    return exact_if(is_exact(at) && finite(value.error_bound) &&
                        test(static_cast<double>(at.value), static_cast<double>(value.value)),
                    value);
  };
  return map_triples(rule, result, x);
}

Noisy perturbed(const Noisy& x, uint64_t seed) {
  const auto rule = [seed]<class Real>(const Triple<Real>& at) {
    // Two rounds of multiplying and folding bring every bit into the highest.
    uint64_t bits = std::bit_cast<uint64_t>(std::abs(static_cast<double>(at.value))) ^ seed;
    for (int round = 0; round < 2; ++round) bits = (bits ^ (bits >> 32)) * 0x9e3779b97f4a7c15;
    const bool upward = (bits >> 63 != 0) == (at.value < 0);
    const Real deviation = square_root(at.variance);
    return Triple<Real>{at.value + (upward ? deviation : -deviation), 0, 0};
  };
  return map_triples(rule, x);
}

Noisy really_rounded(const Noisy& x, const FloatFormat& format) {
  const auto rule = [format]<class Real>(const Triple<Real>& at) {
    return Triple<Real>{at.variance > 0 ? Real(nearest_in(format, at.value)) : at.value, 0, 0};
  };
  return map_triples(rule, x);
}

}  // namespace ulpgate
