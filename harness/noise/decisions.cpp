#include "noise/decisions.h"

#include <algorithm>

#include "noise/propagation.h"

namespace ulpgate {
namespace {

template <class Real>
Triple<Real> truth(bool value, bool in_doubt) {
  return {value ? 1.0 : 0.0, 0, in_doubt ? 1.0 : 0.0};
}

// Then they are one computed value, as a row's maximum is one of its elements.
template <class Real>
bool are_same(const Triple<Real>& a, const Triple<Real>& b) {
  return a.value == b.value && a.variance == b.variance && a.error_bound == b.error_bound &&
         (a.variance > 0 || a.error_bound == 0);
}

template <class Real>
bool may_swap(const Triple<Real>& a, const Triple<Real>& b) {
  if (is_exact(a) && is_exact(b)) return false;
  const Real reach = reach_of<Real>({0, a.variance + b.variance, a.error_bound + b.error_bound});
  return !finite(reach) || (magnitude(a.value - b.value) <= reach && !are_same(a, b));
}

template <class Real>
bool sorts_before(const Triple<Real>& a, const Triple<Real>& b) {
  const auto is_number = [](Real x) { return !is_nan(static_cast<double>(x)); };
  return is_number(b.value) ? a.value < b.value : is_number(a.value);
}

// The value at one place of an order, where `rival` may be the kernel's.
template <class Real>
Triple<Real> contested(Triple<Real> value, const Triple<Real>& rival, bool ties_count = false) {
  if (!may_swap(value, rival) && !(ties_count && !is_exact(value) && are_same(value, rival)))
    return value;
  // One more rounding makes it another value than either, so that comparisons doubt both.
  const Real variance = std::max(value.variance, rival.variance);
  return {value.value, variance > 0 ? variance + rounding_variance(value.value) : 0,
          std::max(value.error_bound, rival.error_bound)};
}

// `round` gives the multiples of `step` near x.
template <class Real, class Round>
Triple<Real> round_noisy(const Triple<Real>& x, double step, Round round) {
  const double value = round(static_cast<double>(x.value));
  const auto jump_within = [&](Real reach) {
    const double low = round(static_cast<double>(x.value - reach));
    const double high = round(static_cast<double>(x.value + reach));
    return low == high ? 0 : std::max(value - low, high - value);
  };
  if (!finite(x.error_bound)) return {value, 0, INFINITY};
  if (is_exact(x) || !finite(x.value)) return {value, 0, 0};
  const double jump = jump_within(reach_of(x));
  if (!finite(jump)) return {value, 0, INFINITY};
  const Real deviation = square_root(x.variance);
  if (jump == 0 || deviations_in_reach * deviation < step / 4) return {value, 0, jump};
  // Most values are then in doubt, and a sum of worst cases would say nothing. A step is crossed
  // with a chance of about deviation / step, and one step must stay below ten deviations.
  return {value, std::max<Real>(x.variance + step * deviation, square(step / 8)),
          jump_within(x.error_bound)};
}

constexpr auto round_down = [](double value) { return std::floor(value); };

}  // namespace

Noisy compare(const Noisy& a, const Noisy& b, Relation relation) {
  const auto rule = [relation]<class Real>(const Triple<Real>& x, const Triple<Real>& y) {
    return truth<Real>(x.value < y.value    ? relation.less
                       : x.value > y.value  ? relation.greater
                       : x.value == y.value ? relation.equal
                                            : relation.unordered,
                       may_swap(x, y));
  };
  return map_triples(rule, a, b);
}

Noisy both(const Noisy& a, const Noisy& b) {
  const auto rule = []<class Real>(const Triple<Real>& x, const Triple<Real>& y) {
    const bool possible = (x.value != 0 || !is_exact(x)) && (y.value != 0 || !is_exact(y));
    return truth<Real>(x.value != 0 && y.value != 0, possible && !(is_exact(x) && is_exact(y)));
  };
  return map_triples(rule, a, b);
}

Noisy select(const Noisy& condition, const Noisy& chosen, const Noisy& otherwise) {
  const auto rule = []<class Real>(const Triple<Real>& test, Triple<Real> taken,
                                   Triple<Real> other) -> Triple<Real> {
    if (test.value == 0) std::swap(taken, other);
    if (is_exact(test)) return taken;
    const Real jump = taken.value == other.value ? 0 : magnitude(taken.value - other.value);
    return {taken.value, std::max(taken.variance, other.variance),
            finite(jump) ? std::max(taken.error_bound, jump + other.error_bound) : Real(INFINITY)};
  };
  return map_triples(rule, condition, chosen, otherwise);
}

Noisy of_whole_numbers(const Noisy& a, const Noisy& b, double (*operation)(double, double)) {
  const auto rule = [operation]<class Real>(const Triple<Real>& x, const Triple<Real>& y) {
    const double value = operation(static_cast<double>(x.value), static_cast<double>(y.value));
    const bool known = is_exact(x) && is_exact(y) && std::abs(value) < first_inexact;
    return Triple<Real>{finite(value) ? value : NAN, 0, known ? 0 : INFINITY};
  };
  return map_triples(rule, a, b);
}

Noisy abs(const Noisy& x) {
  return x.visit([](auto result) {
    for (auto& value : result.value) value = magnitude(value);
    return Noisy(std::move(result));
  });
}

Noisy floor(const Noisy& x) {
  return map_triples([](const auto& value) { return round_noisy(value, 1, round_down); }, x);
}

Noisy floor_quotient(const Noisy& a, const Noisy& b) {
  const auto rule = []<class Real>(const Triple<Real>& x, const Triple<Real>& y,
                                   const Triple<Real>& quotient) {
    const bool exact = is_exact(x) && (is_exact(y) || x.value == 0) && is_held(quotient.value) &&
                       finite(quotient.error_bound);
    return round_noisy(exact ? Triple<Real>{quotient.value, 0, 0} : quotient, 1, round_down);
  };
  return map_triples(rule, a, b, a / b);
}

Noisy cast(const Noisy& x, DType dtype) {
  const TypeInfo& type = info_of(dtype);
  const auto rule = [&]<class Real>(Triple<Real> value) {
    const auto size = static_cast<double>(magnitude(value.value));
    if ((is_nan(size) && !type.has_nan()) ||
        (type.overflow == TypeInfo::Overflow::unspecified && size > type.largest))
      value.error_bound = INFINITY;
    const auto binade = std::bit_cast<double>(std::bit_cast<uint64_t>(size) & 0x7ff0000000000000);
    const double step =
        2 * format_of(dtype).unit_roundoff() * std::max(binade, type.smallest_normal);
    return round_noisy(value, step, [&](double exact) { return round_to(dtype, exact); });
  };
  return map_triples(rule, x);
}

Noisy cast_as_guessed(const Noisy& x, DType dtype) {
  const auto rule = [](auto value) {
    if (is_held(value.value) && finite(value.error_bound)) value.variance = value.error_bound = 0;
    return value;
  };
  return cast(map_triples(rule, x), dtype);
}

Noisy cast_for_storing(const Noisy& x, DType dtype) {
  const auto rule = [](const auto& before, const auto& after) {
    return is_exact(before) ? after : before;
  };
  return map_triples(rule, x, cast(x, dtype));
}

Noisy maximum(const Noisy& a, const Noisy& b) {
  const auto rule = [](const auto& x, const auto& y) {
    return sorts_before(x, y) ? contested(y, x) : contested(x, y);
  };
  return map_triples(rule, a, b);
}

Noisy largest_of_runs(const Noisy& x, size_t runs) {
  return maxima(x, runs).visit([&]<class Real>(Triples<Real> result) {
    const Triples<Real>& all = x.as<Real>();
    for (size_t run = 0, i = 0; run < runs; ++run) {
      const Triple<Real> largest = result.get(run);
      bool met = false;
      for (const size_t end = i + all.size() / runs; i < end; ++i) {
        // Nearly every element is too far below, as this shows without a square root.
        const Real gap = largest.value - all.value[i] - largest.error_bound - all.error_bound[i];
        if (gap > 0 && square(gap / deviations_in_reach) > largest.variance + all.variance[i])
          continue;
        const Triple<Real> widened = contested(largest, all.get(i), met);
        met = met || are_same(largest, all.get(i));
        result.variance[run] = std::max(result.variance[run], widened.variance);
        result.error_bound[run] = std::max(result.error_bound[run], widened.error_bound);
      }
    }
    return Noisy(std::move(result));
  });
}

Noisy below_largest(const Noisy& x, const Noisy& largest) {
  return (x - largest.without_noise()).visit([&]<class Real>(Triples<Real> result) {
    for (size_t i = 0; i < result.size(); ++i) {
      if (result.value[i] != 0 || !finite(result.error_bound[i])) continue;
      if (are_same(x.as<Real>().broadcast(i),
                   largest.as<Real>().get(i * largest.size() / result.size())))
        result.set(i, {0, 0, 0});
    }
    return Noisy(std::move(result));
  });
}

Noisy sorted_runs(const Noisy& x, size_t runs) {
  return x.visit([&]<class Real>(const Triples<Real>& all) {
    Triples<Real> result(all.size());
    std::vector<Triple<Real>> run(runs == 0 ? 0 : all.size() / runs);
    for (size_t first = 0; first < all.size(); first += run.size()) {
      for (size_t i = 0; i < run.size(); ++i) run[i] = all.get(first + i);
      std::ranges::stable_sort(run, sorts_before<Real>);
      for (size_t i = 0; i < run.size(); ++i) result.set(first + i, run[i]);
      // From each side, the rival is the element whose noise comes nearest.
      for (const int side : {1, -1}) {
        Triple<Real> rival = side > 0 ? run.front() : run.back();
        for (size_t step = 1; step < run.size(); ++step) {
          const size_t i = side > 0 ? step : run.size() - 1 - step;
          result.set(first + i, contested(result.get(first + i), rival));
          if (finite(rival.error_bound) &&
              !(side * rival.value + reach_of(rival) > side * run[i].value + reach_of(run[i])))
            rival = run[i];
        }
      }
    }
    return Noisy(std::move(result));
  });
}

}  // namespace ulpgate
