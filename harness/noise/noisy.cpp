#include "noise/noisy.h"

#include <algorithm>

#include "noise/propagation.h"
#include "support/loops.h"

namespace ulpgate {
namespace {

// A function's value and its partial derivatives there.
template <class Real>
struct Slopes {
  Real value;
  Real by_a;
  Real by_b;
  Real by_both;  // the mixed second derivative, which matters where both others vanish
};

template <class Real, class Rule>
Triple<Real> combine_carefully(const Triple<Real>& a, const Triple<Real>& b, Rule rule) {
  const Slopes<Real> at = rule(a.value, b.value);
  const Real variance = scaled(square(at.by_a), a.variance) + scaled(square(at.by_b), b.variance);
  const Real error_bound =
      scaled(magnitude(at.by_a), a.error_bound) + scaled(magnitude(at.by_b), b.error_bound);
  // A subnormal times an infinity is infinite, or NaN once flushed.
  const bool unspecified =
      !finite(a.error_bound + b.error_bound) ||
      (at.by_both != 0 && !finite(at.value) && (may_be_flushed(a) || may_be_flushed(b)));
  if (!unspecified && at.value == 0 && !finite(b.value)) return {0, 0, Accumulator<Real>::tiny};
  return settled<Real>(
      {at.value, variance + rounding_variance(at.value), error_bound + Accumulator<Real>::tiny},
      unspecified);
}

template <class Real>
Triples<Real> stretched(const Triples<Real>& x, size_t size) {
  auto result = Triples<Real>::unset(size);
  const size_t run = size / x.size();
  for (size_t i = 0; i < x.size(); ++i) {
    std::fill_n(result.value.data() + i * run, run, x.value[i]);
    std::fill_n(result.variance.data() + i * run, run, x.variance[i]);
    std::fill_n(result.error_bound.data() + i * run, run, x.error_bound[i]);
  }
  return result;
}

template <class Real, class Rule>
Triples<Real> combine(const Triples<Real>& a, const Triples<Real>& b, Rule rule) {
  if (a.size() != b.size() && a.size() != 1 && b.size() != 1) {
    if (a.size() == 0 || b.size() == 0) return Triples<Real>(0);
    return a.size() < b.size() ? combine(stretched(a, b.size()), b, rule)
                               : combine(a, stretched(b, a.size()), rule);
  }
  auto result = Triples<Real>::unset(a.size() == 1 ? b.size() : a.size());
  // The steps are 0 or 1, and known to the compiler, so that the first loop is vectorised.
  const auto loops = [&](auto a_step, auto b_step) {
    for_each_index(result.size(), [&](size_t i) {
      const size_t j = i * a_step;
      const size_t k = i * b_step;
      const auto [value, by_a, by_b, by_both] = rule(a.value[j], b.value[k]);
      result.value[i] = value;
      result.variance[i] = square(by_a) * a.variance[j] + square(by_b) * b.variance[k] +
                           by_both * a.variance[j] * b.variance[k] + rounding_variance(value);
      result.error_bound[i] =
          magnitude(by_a) * a.error_bound[j] + magnitude(by_b) * b.error_bound[k] +
          by_both * a.error_bound[j] * b.error_bound[k] + Accumulator<Real>::tiny;
    });
    if (has_finite_noise(result)) return;
    for (size_t i = 0; i < result.size(); ++i) {
      if (finite(result.variance[i] + result.error_bound[i])) continue;
      result.set(i, combine_carefully(a.get(i * a_step), b.get(i * b_step), rule));
    }
  };
  if (a.size() == b.size()) {
    loops(std::true_type(), std::true_type());
  } else if (a.size() == 1) {
    loops(std::false_type(), std::true_type());
  } else {
    loops(std::true_type(), std::false_type());
  }
  return result;
}

template <class Rule>
Noisy combine(const Noisy& a, const Noisy& b, Rule rule) {
  return a.visit([&]<class Real>(const Triples<Real>& left) {
    return Noisy(combine(left, b.as<Real>(), rule));
  });
}

}  // namespace

Noisy Noisy::input(DType accumulator, std::span<const double> values) {
  return with_reference_type(accumulator, [&]<class Real>(Real) {
    auto result = Triples<Real>::unset(values.size());
    constexpr auto tiny = static_cast<double>(Accumulator<Real>::tiny);
    for_each_index(values.size(), [&](size_t i) {
      result.value[i] = values[i];
      result.variance[i] = 0;
      result.error_bound[i] = std::abs(values[i]) < tiny ? std::abs(values[i]) : 0;
    });
    return result;
  });
}

Noisy Noisy::constant(long double value) const {
  return visit([&]<class Real>(const Triples<Real>&) {
    const bool exact = static_cast<typename Accumulator<Real>::Type>(value) == value;
    Triples<Real> result(1);
    result.value[0] = static_cast<Real>(value);
    result.variance[0] = exact || std::isnan(value) ? 0 : rounding_variance(result.value[0]);
    return Noisy(std::move(result));
  });
}

Noisy Noisy::unspecified() const {
  return visit([](auto result) {
    std::ranges::fill(result.variance, 0);
    std::ranges::fill(result.error_bound, INFINITY);
    return Noisy(std::move(result));
  });
}

Noisy Noisy::error() const {
  return visit([](auto result) {
    std::ranges::fill(result.value, 0);
    return Noisy(std::move(result));
  });
}

Noisy Noisy::without_noise() const {
  return visit([](auto result) {
    std::ranges::fill(result.variance, 0);
    std::ranges::fill(result.error_bound, 0);
    return Noisy(std::move(result));
  });
}

Noisy Noisy::gather(const std::vector<int64_t>& indices) const {
  return visit([&]<class Real>(const Triples<Real>& whole) {
    auto part = Triples<Real>::unset(indices.size());
    for (size_t i = 0; i < indices.size(); ++i) part.set(i, whole.get(indices[i]));
    return Noisy(std::move(part));
  });
}

size_t Noisy::size() const {
  return visit([](const auto& triples) { return triples.size(); });
}

std::vector<double> Noisy::values() const {
  return visit([](const auto& x) { return std::vector<double>(x.value.begin(), x.value.end()); });
}

Expected Noisy::expected() const {
  return visit([&]<class Real>(const Triples<Real>& x) {
    Expected result{
        values(), {}, std::vector<double>(x.size()), {x.error_bound.begin(), x.error_bound.end()}};
    for_each_index(x.size(), [&](size_t i) {
      result.deviation[i] = static_cast<double>(square_root(x.variance[i]));
    });
    if constexpr (std::is_same_v<Real, Quad>) {
      for (size_t i = 0; i < x.size(); ++i) {
        const double high = result.value[i];
        result.low.push_back(std::isfinite(high) ? static_cast<double>(x.value[i] - high) : 0);
      }
    }
    return result;
  });
}

void Noisy::assign(size_t first, const Noisy& part) {
  std::visit(
      [&]<class Real>(Triples<Real>& whole) {
        for (size_t i = 0; i < part.size(); ++i) whole.set(first + i, part.as<Real>().get(i));
      },
      triples_);
}

void Noisy::assign(const std::vector<int64_t>& indices, const Noisy& part) {
  std::visit(
      [&]<class Real>(Triples<Real>& whole) {
        const Triples<Real>& values = part.as<Real>();
        for (size_t i = 0; i < indices.size(); ++i) whole.set(indices[i], values.get(i));
      },
      triples_);
}

Noisy operator-(const Noisy& x) {
  return x.visit([](auto result) {
    for (auto& value : result.value) value = -value;
    return Noisy(std::move(result));
  });
}

Noisy operator+(const Noisy& a, const Noisy& b) {
  return combine(a, b, []<class Real>(Real x, Real y) { return Slopes<Real>{x + y, 1, 1, 0}; });
}

Noisy operator-(const Noisy& a, const Noisy& b) {
  return combine(a, b, []<class Real>(Real x, Real y) { return Slopes<Real>{x - y, 1, 1, 0}; });
}

Noisy operator*(const Noisy& a, const Noisy& b) {
  return combine(a, b, []<class Real>(Real x, Real y) { return Slopes<Real>{x * y, y, x, 1}; });
}

Noisy operator/(const Noisy& a, const Noisy& b) {
  return combine(a, b, []<class Real>(Real x, Real y) {
    return Slopes<Real>{x / y, 1 / y, x / y / y, 0};
  });
}

Noisy squared(const Noisy& x) {
  return combine(x, x, []<class Real>(Real value, Real) {
    return Slopes<Real>{value * value, 2 * value, 0, 2};
  });
}

Noisy rectified(const Noisy& x) {
  return x.visit([]<class Real>(Triples<Real> result) {
    for (size_t i = 0; i < result.size(); ++i) {
      if (!(result.value[i] < 0)) continue;
      const Real margin = -result.value[i] - result.error_bound[i];
      const bool surely_negative =
          margin > 0 && square(margin) > square(deviations_in_reach) * result.variance[i];
      result.set(i, surely_negative ? Triple<Real>{0, 0, 0}
                                    : Triple<Real>{0, result.variance[i], result.error_bound[i]});
    }
    return Noisy(std::move(result));
  });
}

Noisy maxima(const Noisy& x, size_t runs) {
  return x.visit([&]<class Real>(const Triples<Real>& all) {
    Triples<Real> result(runs);
    for (size_t run = 0, i = 0; run < runs; ++run) {
      Triple<Real> largest = {-INFINITY, 0, 0};
      for (const size_t end = i + all.size() / runs; i < end; ++i) {
        const Real value = all.value[i];
        if (value <= largest.value) [[likely]]
          continue;
        if (value > largest.value || is_nan(static_cast<double>(value))) largest = all.get(i);
      }
      result.set(run, largest);
    }
    return Noisy(std::move(result));
  });
}

bool may_overflow(const Noisy& x) {
  return x.visit([]<class Real>(const Triples<Real>& all) {
    return count_where(all.size(), [values = all.value.data()](size_t i) {
             return magnitude(values[i]) > Accumulator<Real>::largest && finite(values[i]);
           }) > 0;
  });
}

Noisy within_range(Noisy x) {
  if (!may_overflow(x)) return x;
  return std::move(x).visit([]<class Real>(Triples<Real> result) {
    for (size_t i = 0; i < result.size(); ++i) {
      const Real size = magnitude(result.value[i]);
      if (finite(size) && size > Accumulator<Real>::largest) result.error_bound[i] = INFINITY;
    }
    return Noisy(std::move(result));
  });
}

Noisy unspecified_with(const Noisy& x, const Noisy& other) {
  return x.visit([&]<class Real>(Triples<Real> result) {
    for (size_t i = 0; i < result.size(); ++i) {
      if (!finite(other.as<Real>().error_bound[i])) result.error_bound[i] = INFINITY;
    }
    return Noisy(std::move(result));
  });
}

Noisy unspecified_if_flushed(const Noisy& x) {
  return x.visit([](auto result) {
    for (size_t i = 0; i < result.size(); ++i) {
      if (may_be_flushed(result.get(i))) result.error_bound[i] = INFINITY;
    }
    return Noisy(std::move(result));
  });
}

Noisy exact_if_it_fits(const Noisy& result, const Noisy& a, const Noisy& b) {
  return result.visit([&]<class Real>(Triples<Real> all) {
    for (size_t i = 0; i < all.size(); ++i) {
      const Real value = all.value[i];
      if (is_exact(a.as<Real>().broadcast(i)) && is_exact(b.as<Real>().broadcast(i)) &&
          is_held(value) && !subnormal(value))
        all.set(i, {value, 0, 0});
    }
    return Noisy(std::move(all));
  });
}

Noisy with_more_noise(Noisy x, const std::vector<double>& variances) {
  return std::move(x).visit([&](auto result) {
    for (size_t i = 0; i < result.size(); ++i) {
      if (finite(variances[i])) {
        result.variance[i] += variances[i];
      } else {
        result.error_bound[i] = INFINITY;
      }
    }
    return Noisy(std::move(result));
  });
}

Noisy rounded(const Noisy& x, const FloatFormat& format) {
  return x.visit([&]<class Real>(Triples<Real> result) {
    const Real roundoff = format.unit_roundoff();
    if (roundoff <= Accumulator<Real>::roundoff) return Noisy(std::move(result));
    for (size_t i = 0; i < result.size(); ++i) {
      const Real size = magnitude(result.value[i]);
      if (!finite(size) || size == 0) continue;
      result.variance[i] += rounding_variance(size, roundoff);
      if (size < format.smallest_normal) result.error_bound[i] += roundoff * format.smallest_normal;
      if (size > format.largest) result.error_bound[i] = INFINITY;
    }
    return Noisy(std::move(result));
  });
}

}  // namespace ulpgate
