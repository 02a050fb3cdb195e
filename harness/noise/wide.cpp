#include "noise/wide.h"

#include "noise/propagation.h"

namespace ulpgate {
namespace {

// The ends of a value's interval are so many deviations away, beyond its bound.
constexpr double deviations_to_an_end = 3;
// Within this share of the distance to an edge, the slope changes by as little.
constexpr double small_share = 1.0 / 16;

// Without a square root, for nearly every value fails it.
template <class Real>
bool reaches(const Triples<Real>& x, size_t i, Real distance) {
  return square(deviations_to_an_end) * x.variance[i] + square(x.error_bound[i]) > square(distance);
}

template <class Real>
std::vector<int64_t> wide_places(const Triples<Real>& x, std::optional<Edge> edge) {
  // Without an edge: where the square of the noise, which is what a flat spot passes on, could
  // show.
  const Real flat = square_root(Accumulator<Real>::roundoff);
  const auto is_wide = [&, flat, at = edge ? edge->at : 0, relative = edge.has_value()](size_t i) {
    return reaches<Real>(x, i, relative ? (x.value[i] - at) * small_share : flat);
  };
  std::vector<int64_t> places;
  if (count_where(x.size(), is_wide) == 0) return places;
  for (size_t i = 0; i < x.size(); ++i) {
    if (is_wide(i) && finite(x.error_bound[i])) places.push_back(static_cast<int64_t>(i));
  }
  return places;
}

}  // namespace

Noisy over_interval(const std::function<Noisy(const Noisy&)>& function, const Noisy& x,
                    std::optional<Edge> edge) {
  Noisy result = function(x);
  const auto places = x.visit([&](const auto& all) { return wide_places(all, edge); });
  if (places.empty()) return result;
  const Noisy wide = x.gather(places);
  const auto at_end = [&](int side) {
    const auto end = [&]<class Real>(const Triple<Real>& at) {
      const Real moved = at.value + side * reach_of(at, deviations_to_an_end);
      return Triple<Real>{edge && !edge->is_pole ? std::max<Real>(moved, edge->at) : moved, 0, 0};
    };
    return function(map_triples(end, wide));
  };
  const auto rule = [&]<class Real>(const Triple<Real>& at, Triple<Real> middle,
                                    const Triple<Real>& low, const Triple<Real>& high) {
    const Real below = magnitude(middle.value - low.value);
    const Real above = magnitude(high.value - middle.value);
    if (!finite(below + above)) return Triple<Real>{middle.value, 0, INFINITY};
    // At an edge the derivative is too steep, and elsewhere it may be too flat.
    if (edge) middle = {middle.value, 0, 0};
    const Real slope = std::max(below, above) / reach_of(at, deviations_to_an_end);
    return Triple<Real>{middle.value,
                        std::max(middle.variance, square(slope) * at.variance + high.variance),
                        std::max(middle.error_bound, slope * at.error_bound + high.error_bound)};
  };
  result.assign(places, map_triples(rule, wide, result.gather(places), at_end(-1), at_end(1)));
  return result;
}

Noisy wide_quotient(const Noisy& a, const Noisy& b) {
  const auto places = b.visit([](const auto& all) { return wide_places(all, Edge()); });
  if (places.empty()) return a / b;
  const auto steeper = []<class Real>(const Triple<Real>& x) {
    const Real left = 1 - reach_of(x, deviations_to_an_end) / magnitude(x.value);
    return left > 0.25 ? Triple<Real>{x.value, x.variance / square(left), x.error_bound / left}
                       : Triple<Real>{x.value, 0, INFINITY};
  };
  Noisy divisor = b;
  divisor.assign(places, map_triples(steeper, b.gather(places)));
  return a / divisor;
}

Noisy unless_zero_meets_infinity(Noisy product, const Noisy& a, const Noisy& b) {
  const int64_t special = product.visit([](const auto& all) {
    return count_where(all.size(),
                       [values = all.value.data()](size_t i) { return !finite(values[i]); });
  });
  if (special == 0) return product;
  const auto rule = []<class Real>(const Triple<Real>& result, const Triple<Real>& x,
                                   const Triple<Real>& y) {
    const auto in_doubt = [](const Triple<Real>& factor, Real other) {
      return is_infinite(static_cast<double>(other)) && !is_exact(factor) &&
             magnitude(factor.value) <= reach_of(factor);
    };
    return in_doubt(x, y.value) || in_doubt(y, x.value) ? Triple<Real>{result.value, 0, INFINITY}
                                                        : result;
  };
  return map_triples(rule, product, a, b);
}

}  // namespace ulpgate
