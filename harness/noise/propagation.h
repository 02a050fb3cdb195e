// What the rules for each operation share, for this folder's own use.
#pragma once

#include <initializer_list>

#include "noise/noisy.h"

namespace ulpgate {

// An error that passes is below ten deviations, so none goes this far.
constexpr double deviations_in_reach = 12;

// How far from this value a correct kernel's may be.
template <class Real>
Real reach_of(const Triple<Real>& x, double deviations = deviations_in_reach) {
  return deviations * square_root(x.variance) + x.error_bound;
}

template <class Real>
bool is_exact(const Triple<Real>& x) {
  return x.variance + x.error_bound == 0;
}

// An exact operand passes on no noise, however steep the function, and a flat function none at all.
template <class Real>
Real scaled(Real factor, Real noise) {
  return factor == 0 || noise == 0 ? 0 : factor * noise;
}

// Infinities and NaN have no noise. Nor has a value whose variance is beyond the reference's
// range: it is infinite to any kernel.
template <class Real>
Triple<Real> settled(Triple<Real> result, bool unspecified) {
  if (unspecified) return {result.value, 0, INFINITY};
  if (!finite(square(result.value))) return {result.value * Real(INFINITY), 0, 0};
  return finite(result.variance + result.error_bound) ? result
                                                      : Triple<Real>{result.value, 0, INFINITY};
}

template <class Real>
bool has_finite_noise(const Triples<Real>& x) {
  return count_where(x.size(),
                     [&](size_t i) { return !finite(x.variance[i] + x.error_bound[i]); }) == 0;
}

template <class Real>
bool may_be_flushed(const Triple<Real>& x) {
  return subnormal(x.value) && x.error_bound > 0;
}

// rule(triple, ...) at each position. An operand of one element stands for all of them.
template <class Rule, class... Others>
Noisy map_triples(Rule rule, const Noisy& first, const Others&... others) {
  size_t size = 1;
  for (const size_t own : {first.size(), others.size()...}) size = own == 1 ? size : own;
  return first.visit([&]<class Real>(const Triples<Real>& all) {
    auto result = Triples<Real>::unset(size);
    for (size_t i = 0; i < size; ++i)
      result.set(i, rule(all.broadcast(i), others.template as<Real>().broadcast(i)...));
    return Noisy(std::move(result));
  });
}

}  // namespace ulpgate
