// Sums and the few functions that all the kernels share.
#include <random>
#include <span>
#include <utility>

#include "faulty/array.h"

namespace ulpgate::kernels::faulty {
namespace {

const Method sequential("sequential"), reversed("reversed"), fused("fused"),
    four_lanes("four_lanes"), pairwise("pairwise"), split("split"), kahan("kahan"),
    shuffled("shuffled"), reciprocal("reciprocal");

const Fault dropped_tail("dropped_tail"), repeated_term("repeated_term"),
    f16_accumulator("f16_accumulator"), bf16_partial_sums("bf16_partial_sums"),
    truncating_accumulator("truncating_accumulator"), stagnating_sum("stagnating_sum"),
    fast_exp("fast_exp"), fast_reciprocal("fast_reciprocal"), swallowed_nan("swallowed_nan"),
    saturating_pairs("saturating_pairs"), f16_split_k("f16_split_k");

Real in_lanes(std::span<const Real> terms, size_t count) {
  Reals lanes(count);
  for (size_t k = 0; k < terms.size(); ++k) lanes[k % count] = lanes[k % count] + terms[k];
  return std::accumulate(lanes.begin(), lanes.end(), Real());
}

Real in_pairs(Reals terms) {
  for (size_t step = 1; step < terms.size(); step *= 2) {
    for (size_t k = 0; k + step < terms.size(); k += 2 * step)
      terms[k] = terms[k] + terms[k + step];
  }
  return terms.empty() ? 0 : terms[0];
}

// Adds blocks of terms to a total, which passes through `store` after each.
template <class Store>
Real in_blocks(std::span<const Real> terms, size_t size, Store store) {
  Real total;
  for (size_t first = 0; first < terms.size(); first += size) {
    total = store(total.value +
                  in_lanes(terms.subspan(first, std::min(size, terms.size() - first)), 1).value);
  }
  return total;
}

Real compensated(const Reals& terms) {
  Real total;
  Real lost;
  for (const Real term : terms) {
    const Real next = total + (term - lost);
    lost = (next - total) - (term - lost);
    // Beside the largest number, this can overflow where the sum does not.
    if (!std::isfinite(lost.value)) lost = 0;
    total = next;
  }
  return total;
}

double toward_zero(double value) {
  const Real nearest = value;
  return std::abs(nearest.value) > std::abs(value) ? std::nextafter(static_cast<float>(value), 0.F)
                                                   : nearest.value;
}

}  // namespace

Real sum(const Reals& terms) {
  // As with atomics, each call has another order.
  static std::minstd_rand order;
  Reals list = terms;
  if (dropped_tail && list.size() > 8) list.resize(list.size() / 8 * 8);
  if (repeated_term && list.size() > 16) list.push_back(list[16]);
  if (reversed) std::ranges::reverse(list);
  if (shuffled) std::ranges::shuffle(list, order);
  if (sequential || reversed || shuffled || stagnating_sum) return in_lanes(list, 1);
  if (f16_accumulator) return in_blocks(list, 1, [](double x) { return float{Float16(x)}; });
  if (bf16_partial_sums) return in_blocks(list, 32, [](double x) { return float{BFloat16(x)}; });
  if (truncating_accumulator) return in_blocks(list, 8, toward_zero);
  if (split) return in_blocks(list, 64, std::identity());
  if (pairwise) return in_pairs(list);
  if (kahan) return compensated(list);
  return in_lanes(list, four_lanes ? 4 : 16);
}

Real dot(const Reals& a, const Reals& b) {
  if (fused) {
    Real total;
    for (size_t k = 0; k < a.size(); ++k) total = std::fma(a[k].value, b[k].value, total.value);
    return total;
  }
  Reals terms(a.size());
  std::ranges::transform(a, b, terms.begin(), std::multiplies());
  for (size_t k = 0; saturating_pairs && k + 1 < terms.size(); k += 2)
    terms[k] = std::clamp<Real>(terms[k] + std::exchange(terms[k + 1], 0), INT16_MIN, INT16_MAX);
  return sum(terms);
}

Real deep_dot(const Reals& a, const Reals& b) {
  // Four slices at most, each of whole tiles of 16.
  const int64_t slice = (std::ssize(a) + 63) / 64 * 16;
  if (!f16_split_k || std::ssize(a) <= slice) return dot(a, b);
  Real total;
  for (int64_t first = 0; first < std::ssize(a); first += slice) {
    const int64_t end = std::min(first + slice, std::ssize(a));
    const Real part =
        dot({a.begin() + first, a.begin() + end}, {b.begin() + first, b.begin() + end});
    total = total + float{Float16(part.value)};
  }
  return total;
}

std::vector<Reals> group_by_broadcast(const Array& from, const Sizes& to) {
  const Layout target = Layout::dense(to);
  std::vector<Reals> groups(target.count());
  for (int64_t i = 0; i < from.count(); ++i)
    groups[target.offset(i, from.shape)].push_back(from[i]);
  return groups;
}

void sum_broadcast(const Array& from, Array& to) {
  std::ranges::transform(group_by_broadcast(from, to.shape), to.values.begin(), sum);
}

Real exp(Real x) {
  const double value = std::exp(x.value);
  return fast_exp && value < 0x1p127 ? round_to_digits(value, 14, 0x1p-126) : value;
}

Real divide(Real a, Real b) {
  if (fast_reciprocal) return a * round_to_digits(1 / b.value, 12, 0x1p-126);
  return reciprocal ? a * (1 / b) : a / b;
}

Real largest(const Reals& values) {
  Real best = -INFINITY;
  for (const Real value : values) {
    if (value > best || (std::isnan(value.value) && !swallowed_nan)) best = value;
  }
  return best;
}

}  // namespace ulpgate::kernels::faulty
