// The noise of the elementary functions in noisy.h.
#include <numbers>

#include "noise/functions.h"
#include "noise/propagation.h"

namespace ulpgate {
namespace {

// `own` is the function's own error in unit roundoffs: relative to its value, or absolute.
struct OwnError {
  double relative;
  double absolute;
  double flushed = 1;  // results below so many times the smallest normal may be zero
};

template <class Real>
Triples<Real> propagate(const Triples<Real>& x, Numbers<Real> values, const Numbers<Real>& slopes,
                        OwnError own) {
  using Kernel = Accumulator<Real>;
  Triples<Real> result(0);
  result.value = std::move(values);
  result.variance.resize(x.size());
  result.error_bound.resize(x.size());
  const auto own_variance = [&result, own](size_t i) {
    return square(Kernel::roundoff * (own.relative * result.value[i] + own.absolute));
  };
  // Kernels scale a function's argument first, which rounds it once more.
  const auto argument_variance = [&](size_t i) {
    return x.variance[i] + rounding_variance(x.value[i]);
  };
  for_each_index(x.size(), [&, own_variance, flushed = own.flushed * Kernel::tiny](size_t i) {
    result.variance[i] = square(slopes[i]) * argument_variance(i) + own_variance(i);
    result.error_bound[i] = magnitude(slopes[i]) * x.error_bound[i] + flushed;
  });
  if (has_finite_noise(result)) return result;
  for (size_t i = 0; i < x.size(); ++i) {
    if (finite(result.variance[i] + result.error_bound[i])) continue;
    const Triple<Real> careful = {result.value[i],
                                  scaled(square(slopes[i]), argument_variance(i)) + own_variance(i),
                                  scaled(magnitude(slopes[i]), x.error_bound[i]) + Kernel::tiny};
    const bool unspecified =
        !finite(x.error_bound[i]) || (!finite(result.value[i]) && may_be_flushed(x.get(i)));
    result.set(i, settled(careful, unspecified));
  }
  return result;
}

template <class Real, class Map>
Numbers<Real> mapped(Numbers<Real> values, Map map) {
  for_each_index(values.size(), [&](size_t i) { values[i] = map(values[i]); });
  return values;
}

// A function with the usual own error, whose slope is slope(argument, value).
template <class Slope>
Noisy elementary(const Noisy& x, Function function, Slope slope, OwnError own = {2, 0}) {
  return x.visit([&](const auto& in) {
    auto values = evaluate(function, in.value);
    decltype(values) slopes(in.size());
    for_each_index(in.size(), [&](size_t i) { slopes[i] = slope(in.value[i], values[i]); });
    return Noisy(propagate(in, std::move(values), slopes, own));
  });
}

// Of the sine or the cosine. It only scales noise, so it needs neither its sign nor all its digits.
constexpr auto circular_slope = [](auto, auto value) { return square_root(1 - square(value)); };

}  // namespace

Noisy sqrt(const Noisy& x) {
  return x.visit([]<class Real>(const Triples<Real>& in) {
    const auto roots = mapped(in.value, [](Real value) { return square_root(value); });
    const auto slopes = mapped(roots, [](Real root) { return Real(0.5) / root; });
    return Noisy(propagate(in, roots, slopes, {1, 0}));
  });
}

Noisy rsqrt(const Noisy& x) {
  return x.visit([]<class Real>(const Triples<Real>& in) {
    const auto values = mapped(in.value, [](Real value) { return 1 / square_root(value); });
    const auto slopes = mapped(values, [](Real value) { return value * square(value) / 2; });
    return Noisy(propagate(in, values, slopes, {2, 0}));
  });
}

Noisy exp(const Noisy& x) {
  return x.visit([](const auto& in) {
    const auto values = evaluate(Function::exp, in.value);
    // Vector code builds the power of two first, which underflows a binade before the result.
    return Noisy(propagate(in, values, values, {2, 0, 2}));
  });
}

Noisy exp2(const Noisy& x) {
  return elementary(x, Function::exp2, [](auto, auto value) { return value * std::numbers::ln2; },
                    {2, 0, 2});
}

Noisy expm1(const Noisy& x) {
  return elementary(x, Function::expm1, [](auto, auto value) { return value + 1; });
}

Noisy log(const Noisy& x) {
  return elementary(x, Function::log, [](auto at, auto) { return 1 / at; });
}

Noisy log2(const Noisy& x) {
  return elementary(x, Function::log2, [](auto at, auto) { return std::numbers::log2e / at; });
}

Noisy log1p(const Noisy& x) {
  return elementary(x, Function::log1p, [](auto at, auto) { return 1 / (1 + at); });
}

Noisy sin(const Noisy& x) { return elementary(x, Function::sin, circular_slope); }

Noisy cos(const Noisy& x) { return elementary(x, Function::cos, circular_slope); }

Noisy erf(const Noisy& x) {
  return x.visit([]<class Real>(const Triples<Real>& in) {
    auto [values, slopes] = erf_and_slope(in.value);
    return Noisy(propagate(in, std::move(values), slopes, {0, 2}));
  });
}

Noisy tanh(const Noisy& x) {
  return elementary(x, Function::tanh, [](auto, auto value) { return 1 - square(value); }, {0, 2});
}

Noisy pow(const Noisy& base, const Noisy& exponent) {
  const Noisy logarithms = log(map_triples(
      []<class Real>(const Triple<Real>& x) {
        return Triple<Real>{magnitude(x.value), 0, 0};
      },
      base));
  const auto rule = []<class Real>(const Triple<Real>& x, const Triple<Real>& y,
                                   const Triple<Real>& logarithm) {
    using Kernel = Accumulator<Real>;
    const Real value = power(x.value, y.value);
    const Real by_x = scaled(power(x.value, y.value - 1), y.value);
    const Real by_y = scaled(logarithm.value, value);
    // Kernels also take exp(y * log(x)), where the exponent has the logarithm's own error.
    const Real own = square(2 * Kernel::roundoff) * (square(value) + square(scaled(by_y, y.value)));
    return settled<Real>({value,
                          scaled(square(by_x), x.variance + rounding_variance(x.value)) +
                              scaled(square(by_y), y.variance) + own,
                          scaled(magnitude(by_x), x.error_bound) +
                              scaled(magnitude(by_y), y.error_bound) + 2 * Kernel::tiny},
                         !finite(x.error_bound + y.error_bound));
  };
  return map_triples(rule, base, exponent, logarithms);
}

}  // namespace ulpgate
