// The noise of one sum, from its terms. For this folder's own use.
#pragma once

#include <algorithm>
#include <array>
#include <numeric>
#include <span>
#include <utility>

#include "noise/sum.h"

namespace ulpgate {

// Without this cap on the witness, a sum that stagnates would excuse itself.
constexpr double witness_cap = 0x1p-12;

// The mean square of the partial sums, on the way to a sum r of terms with squares q.
template <class Real>
Real partial_square(Real r, Real q) {
  return q * Real(0.5) + square(r) * Real(1.0 / 3);
}

// What additions that round to nearest contribute to that sum, of `count` terms.
template <class Real>
Triple<Real> rounding_noise(Real r, Real q, Real count) {
  using Kernel = Accumulator<Real>;
  return {r,
          square(Kernel::roundoff) * Real(1.0 / 3) * (count * partial_square(r, q) + q + square(r)),
          count * Kernel::tiny};
}

// What the kernel's own additions contribute, as it declared them.
template <class Real>
Triple<Real> addition_noise(Real r, Real q, Real count, const NoiseModel& model) {
  if (model.exact_sums) return {r, 0, 0};
  Triple<Real> sum = rounding_noise(r, q, count);
  if (const int64_t block = model.arithmetic.truncating_block; block > 0) {
    const double blocks = std::ceil(static_cast<double>(count) / static_cast<double>(block));
    sum.error_bound += 4 * Accumulator<Real>::roundoff * blocks * square_root(partial_square(r, q));
  }
  return sum;
}

template <class Real, class Part>
Real total_of(std::span<const Real> values, Part part) {
  if constexpr (std::is_same_v<Real, double>) {
    return sum_over(values.size(), [=](size_t i) { return part(values[i]); });
  } else {
    return std::transform_reduce(values.begin(), values.end(), Real(0), std::plus(), part);
  }
}

// Adds terms as kernels would, in 1, 2 and 16 strided lanes, beside their exact sum.
template <class Real>
struct RealSums {
  using Float = typename Accumulator<Real>::Type;

  Real exact = 0;
  Float one = 0;
  Float newer = 0;  // of the two lanes, the one that took the last term
  Float older = 0;
  Real in_sixteen = 0;  // the exact sum of those lanes
  double largest_error = 0;

  // `lane` is this term's, of the sixteen.
  void add(Real term, Float& lane) {
    const auto narrow = static_cast<Float>(term);
    exact += term;
    one += narrow;
    older = std::exchange(newer, older + narrow);
    const Real before = std::exchange(lane, lane + narrow);
    in_sixteen += lane - before;
    note(std::max(std::max(error_of(one), error_of(Real(newer) + older)), error_of(in_sixteen)));
  }

  void join(std::span<const Float> lanes) {
    note(error_of(newer + older));
    for (Float total = 0; const Float lane : lanes) {
      const Real before = std::exchange(total, total + lane);
      in_sixteen += total - before - lane;
      note(error_of(in_sixteen));
    }
  }

  double error_of(Real sum) const { return std::abs(static_cast<double>(exact - sum)); }
  void note(double error) { largest_error = std::max(largest_error, error); }
};

// The terms need not be ordinary, and may come a piece at a time.
template <class Real>
class TermSum {
 public:
  TermSum(const NoiseModel& model, Witness witness)
      : model_(model), has_witness_(witness == Witness::yes && !model.exact_sums) {}

  void add(std::span<const Real> terms) {
    add_sizes(terms);
    // A copy, which the compiler keeps in registers.
    RealSums<Real> sums = sums_;
    if (has_witness_) {
      for (size_t i = 0; i < terms.size(); ++i) sums.add(terms[i], lanes_[(seen_ + i) % 16]);
    } else {
      sums.exact = std::accumulate(terms.begin(), terms.end(), sums.exact);
    }
    sums_ = sums;
    seen_ += terms.size();
  }

  Triple<Real> total() const {
    const Real total = sums_.exact;
    // In some order, the finite terms alone would overflow. That can change anything but a NaN.
    if (std::max(positive_, absolute_ - positive_) > Accumulator<Real>::largest &&
        !std::isnan(static_cast<double>(total))) {
      return {total, 0, INFINITY};
    }
    if (!finite(total)) return {total, 0, 0};
    Triple<Real> sum = addition_noise(total, squares_, count_, model_);
    if (!has_witness_) return sum;
    RealSums<Real> joined = sums_;
    joined.join(std::span(lanes_).first(std::min(seen_, lanes_.size())));
    const Real error = std::min<Real>(joined.largest_error, witness_cap * absolute_);
    sum.variance = std::max(sum.variance, square(error));
    return sum;
  }

 private:
  void add_sizes(std::span<const Real> terms) {
    const auto sum_of = [&](auto part) {
      return total_of(terms, [=](Real term) { return part(finite(term) ? term : 0); });
    };
    squares_ += sum_of([](Real term) { return square(term); });
    absolute_ += sum_of([](Real term) { return magnitude(term); });
    positive_ += sum_of([](Real term) { return term > 0 ? term : 0; });
    count_ += sum_of([](Real term) { return term != 0 ? Real(1) : Real(0); });
  }

  const NoiseModel& model_;
  bool has_witness_;
  size_t seen_ = 0;
  RealSums<Real> sums_;
  std::array<typename Accumulator<Real>::Type, 16> lanes_ = {};
  // Of the finite terms that are not zero.
  Real squares_ = 0;
  Real absolute_ = 0;
  Real positive_ = 0;
  Real count_ = 0;
};

}  // namespace ulpgate
