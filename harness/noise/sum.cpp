#include "noise/sum.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <optional>

#include "noise/tensor_cores.h"
#include "support/loops.h"
#include "tensor/shape.h"

namespace ulpgate {
namespace {

// Without this cap on the witness, a sum that stagnates would excuse itself.
constexpr double witness_cap = 0x1p-12;

// Adds terms as a kernel would, in strided lanes, and tracks the exact error of doing so.
template <class Float, size_t Lanes>
class LaneSum {
 public:
  void add(Float term, double term_error) {
    error_ += term_error;
    add_to(sums_[next_++ % Lanes], term);
  }

  double largest_error_so_far() const { return largest_; }

  double largest_error() {
    for (size_t lane = 1; lane < Lanes; ++lane) add_to(sums_[0], sums_[lane]);
    return largest_;
  }

 private:
  // Knuth's two-sum.
  void add_to(Float& sum, Float term) {
    const Float total = sum + term;
    const Float part = total - sum;
    error_ += (sum - (total - part)) + (term - part);
    largest_ = std::max(largest_, std::abs(error_));
    sum = total;
  }

  std::array<Float, Lanes> sums_{};
  size_t next_ = 0;
  double error_ = 0;
  double largest_ = 0;
};

template <class Real>
Real running_error(std::span<const Real> terms) {
  using Float = typename Accumulator<Real>::Type;
  LaneSum<Float, 1> one;
  LaneSum<Float, 2> two;
  LaneSum<Float, 16> sixteen;
  for (const Real term : terms) {
    const auto narrow = static_cast<Float>(term);
    const auto error = static_cast<double>(term - narrow);
    one.add(narrow, error);
    two.add(narrow, error);
    sixteen.add(narrow, error);
  }
  return std::max({one.largest_error(), two.largest_error(), sixteen.largest_error()});
}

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

// The same for terms that are at hand, which need not be ordinary.
template <class Real>
Triple<Real> add_terms(std::span<const Real> terms, const NoiseModel& model, Witness witness) {
  Real total = 0;
  Real squares = 0;
  Real absolute = 0;
  Real positive = 0;
  int64_t count = 0;
  for (const Real term : terms) {
    total += term;
    if (term == 0 || !finite(term)) continue;
    squares += square(term);
    absolute += magnitude(term);
    positive += term > 0 ? term : 0;
    ++count;
  }
  // In some order, the finite terms alone would overflow. That can change anything but a NaN.
  if (std::max(positive, absolute - positive) > Accumulator<Real>::largest &&
      !std::isnan(static_cast<double>(total))) {
    return {total, 0, INFINITY};
  }
  if (!finite(total)) return {total, 0, 0};
  Triple<Real> sum = addition_noise<Real>(total, squares, count, model);
  if (witness == Witness::yes && !model.exact_sums) {
    const Real error = std::min(running_error(terms), witness_cap * absolute);
    sum.variance = std::max(sum.variance, square(error));
  }
  return sum;
}

// The declarations that bear on a sum of products, with the model's types looked up once.
template <class Real>
class DeclaredRounding {
 public:
  explicit DeclaredRounding(const NoiseModel& model) : parts_(model.summed_in_parts ? 1 : 0) {
    const Arithmetic& declared = model.arithmetic;
    for (const Conversion factor : model.factors) {
      if (const auto format = declared_rounding(model, factor))
        operands_ += rounding_variance<Real>(1, format->unit_roundoff());
      if (factor.rounds) conversions_ += roundings_of_a_conversion * rounding_variance<Real>(1);
    }
    if (const auto format = declared_rounding(model, model.addend);
        format && model.addend.dequantises)
      addend_ = rounding_variance<Real>(1, format->unit_roundoff());
    if (!declared.intermediates.empty()) {
      intermediates_ = narrow_format(declared.intermediates).unit_roundoff();
    }
  }

  // Each product has rounded operands, and their sum is rounded before the addend joins it. A scale
  // is applied to each term or to the sum.
  Real variance(Real products, Real squares, Real addend) const {
    return square(addend) * addend_ + squares * operands_ +
           (squares + square(products)) * conversions_ +
           (square(products) + parts_ * squares) * rounding_variance<Real>(1, intermediates_);
  }

 private:
  Real parts_;
  // The relative variances of one product, and of the addend.
  Real operands_ = 0;
  Real conversions_ = 0;
  Real addend_ = 0;
  Real intermediates_ = 0;
};

template <class Real>
Triple<Real> add_run(const Triples<Real>& terms, size_t first, size_t length,
                     const NoiseModel& model) {
  if (length == 1) return terms.get(first);
  Triple<Real> sum = add_terms(std::span(terms.value).subspan(first, length), model, Witness::yes);
  for (size_t i = first; i < first + length; ++i) {
    sum.variance += terms.variance[i];
    sum.error_bound += terms.error_bound[i];
  }
  if (model.missum != nullptr) {
    const auto run = std::span(terms.value).subspan(first, length);
    sum.value += (*model.missum)(std::vector<double>(run.begin(), run.end()));
  }
  return sum;
}

// Valid only where nothing is infinite, unspecified or near overflow.
template <class Real>
std::optional<Triple<Real>> weigh_run(const Triples<Real>& terms, size_t first,
                                      const Triples<Real>& weights, const NoiseModel& model) {
  constexpr size_t lanes = 8;
  struct {
    std::array<Real, lanes> value, variance, error_bound, squares, count;
  } parts = {};
  const auto add = [&](size_t k, size_t lane) {
    const Real term = terms.value[first + k];
    const Real weight = weights.value[k];
    parts.value[lane] += term * weight;
    parts.variance[lane] +=
        square(term) * weights.variance[k] + square(weight) * terms.variance[first + k];
    parts.error_bound[lane] +=
        magnitude(term) * weights.error_bound[k] + magnitude(weight) * terms.error_bound[first + k];
    parts.squares[lane] += square(term * weight);
    parts.count[lane] += term * weight != 0 ? 1.0 : 0.0;
  };
  vectorised([&] {
    size_t k = 0;
    for (; k + lanes <= weights.size(); k += lanes) {
#pragma omp simd
      for (size_t lane = 0; lane < lanes; ++lane) add(k + lane, lane);
    }
    for (; k < weights.size(); ++k) add(k, k % lanes);
  });
  const auto total = [](const auto& list) {
    return std::accumulate(list.begin(), list.end(), Real(0));
  };
  const Triple<Real> passed_on = {total(parts.value), total(parts.variance),
                                  total(parts.error_bound)};
  const Real squares = total(parts.squares);
  if (!finite(passed_on.variance + passed_on.error_bound) ||
      !(squares < Accumulator<Real>::largest))
    return std::nullopt;
  const Triple<Real> own =
      addition_noise<Real>(passed_on.value, squares, total(parts.count), model);
  return Triple<Real>{own.value, own.variance + passed_on.variance,
                      own.error_bound + passed_on.error_bound};
}

}  // namespace

std::optional<FloatFormat> declared_rounding(const NoiseModel& model, Conversion operand) {
  const Arithmetic& declared = model.arithmetic;
  std::optional<FloatFormat> narrowest;
  const auto allow = [&](const std::string& type) {
    const FloatFormat format = narrow_format(type);
    if (format.digits < (narrowest ? narrowest->digits : model.input_digits)) narrowest = format;
  };
  if (model.exact_sums) return narrowest;
  if (!declared.inputs.empty()) allow(declared.inputs);
  if (TensorCores(model).takes_tf32()) allow("tf32");
  if (operand.dequantises && declared.may_round.contains(dequantised_values))
    allow(declared.may_round.at(dequantised_values));
  return narrowest;
}

OrdinaryRange ordinary_range(DType accumulator) {
  return accumulator == DType::f64 ? OrdinaryRange{0x1p-200, 0x1p200}
                                   : OrdinaryRange{FLT_MIN, 0x1p40};
}

Noisy sums_from_totals(const SumTotals& totals, const NoiseModel& model) {
  return with_reference_type(model.accumulator, [&]<class Real>(Real) {
    const DeclaredRounding<Real> declared(model);
    Triples<Real> result(totals.high.size());
    const auto fill = [&](auto noise) {
      for_each_index(result.size(), [&, declared](size_t i) {
        Real products = totals.high[i];
        if constexpr (std::is_same_v<Real, Quad>) products += totals.low[i];
        const Real addend = totals.addends[i];
        const auto [value, variance, error_bound] =
            noise(products + addend, totals.squares[i] + square(addend),
                  Real(totals.terms[i] + (addend != 0 ? 1.0 : 0.0)));
        result.value[i] = value;
        result.variance[i] = variance + declared.variance(products, totals.squares[i], addend);
        result.error_bound[i] = error_bound;
      });
    };
    // The common case has a loop without branches.
    if (!model.exact_sums && model.arithmetic.truncating_block == 0) {
      fill([](Real r, Real q, Real count) { return rounding_noise(r, q, count); });
    } else {
      fill([&](Real r, Real q, Real count) { return addition_noise(r, q, count, model); });
    }
    return result;
  });
}

Noisy sum_of_products(std::span<const double> a, std::span<const double> b, double addend,
                      const NoiseModel& model, Witness witness) {
  return with_reference_type(model.accumulator, [&]<class Real>(Real) {
    const std::optional<FloatFormat> of_a = declared_rounding(model, model.factors[0]);
    const std::optional<FloatFormat> of_b = declared_rounding(model, model.factors[1]);
    const auto narrowed = [](double x, const std::optional<FloatFormat>& format) {
      return format ? round_to_digits(x, format->digits, format->smallest_normal) : x;
    };
    std::vector<Real> terms = {addend};
    terms.reserve(a.size() + 1);
    Real flushed = subnormal<Real>(addend) ? std::abs(addend) : 0;
    Real squares = 0;
    Real narrowing_error = 0;
    for (size_t k = 0; k < a.size(); ++k) {
      const Real term = Real(a[k]) * b[k];
      if (term == 0) continue;
      terms.push_back(term);
      squares += square(term);
      if (subnormal<Real>(a[k]) || subnormal<Real>(b[k])) flushed += magnitude(term);
      if (of_a || of_b) narrowing_error += narrowed(a[k], of_a) * narrowed(b[k], of_b) - term;
    }
    Triple<Real> sum = add_terms<Real>(terms, model, witness);
    if (finite(sum.value)) {
      const Real declared =
          DeclaredRounding<Real>(model).variance(sum.value - addend, squares, addend);
      sum.variance += std::max(declared, witness == Witness::yes ? square(narrowing_error) : 0);
      sum.error_bound += flushed;
    } else if (flushed == Real(INFINITY)) {
      sum.error_bound = INFINITY;  // a subnormal times an infinity
    }
    if (model.missum != nullptr) {
      std::vector<double> products(a.size());
      std::ranges::transform(a, b, products.begin(), std::multiplies());
      sum.value += (*model.missum)(products);
    }
    Triples<Real> one(1);
    one.set(0, sum);
    return one;
  });
}

Noisy sums(const Noisy& terms, size_t runs, const NoiseModel& model) {
  return terms.visit([&]<class Real>(const Triples<Real>& all) {
    Triples<Real> result(runs);
    for (size_t run = 0; run < runs; ++run) {
      const size_t length = all.size() / runs;
      result.set(run, add_run(all, run * length, length, model));
    }
    return Noisy(std::move(result));
  });
}

Noisy running_sums(const Noisy& terms, size_t runs, const NoiseModel& model) {
  return terms.visit([&]<class Real>(Triples<Real> all) {
    using Float = typename Accumulator<Real>::Type;
    for (size_t run = 0, i = 0; run < runs; ++run) {
      Triple<Real> passed_on = {0, 0, 0};
      Real squares = 0;
      Real absolute = 0;
      Real count = 0;
      Real in_order = 0;
      LaneSum<Float, 1> witness;
      for (const size_t end = i + all.size() / runs; i < end; ++i) {
        const Real term = all.value[i];
        passed_on = {passed_on.value + term, passed_on.variance + all.variance[i],
                     passed_on.error_bound + all.error_bound[i]};
        Triple<Real> sum = passed_on;
        if (term != 0 && finite(term)) {
          squares += square(term);
          absolute += magnitude(term);
          count += 1;
          in_order += rounding_variance(sum.value);
          witness.add(static_cast<Float>(term),
                      static_cast<double>(term - static_cast<Float>(term)));
        }
        if (!finite(sum.value)) {
          sum.variance = 0;
        } else if (!model.exact_sums) {
          const Triple<Real> own = addition_noise(sum.value, squares, count, model);
          const Real real = std::min<Real>(witness.largest_error_so_far(), witness_cap * absolute);
          sum.variance += std::max({own.variance, in_order, square(real)});
          sum.error_bound += own.error_bound;
        }
        if (absolute > Accumulator<Real>::largest) sum = {sum.value, 0, INFINITY};
        all.set(i, sum);
      }
    }
    return Noisy(std::move(all));
  });
}

Noisy weighted_sums(const Noisy& terms, const Noisy& weights, size_t runs, const NoiseModel& model,
                    Witness witness) {
  return terms.visit([&]<class Real>(const Triples<Real>& all) {
    const size_t length = weights.size();
    const bool on_units = involves_tensor_cores(model);
    UnitTerms unit_terms = {{}, on_units ? weights.values() : std::vector<double>()};
    Triples<Real> result(runs);
    for (size_t run = 0; run < runs; ++run) {
      auto sum = witness == Witness::no && model.missum == nullptr
                     ? weigh_run(all, run * length, weights.as<Real>(), model)
                     : std::nullopt;
      if (!sum) {
        const Noisy products = terms.gather(index_range(run * length, length)) * weights;
        sum = add_run(products.as<Real>(), 0, length, model);
      }
      if constexpr (std::is_same_v<Real, double>) {
        if (on_units) {
          const auto first = all.value.begin() + run * length;
          unit_terms.a.assign(first, first + length);
          sum = on_tensor_cores(*sum, unit_terms, model, witness);
        }
      }
      result.set(run, *sum);
    }
    return Noisy(std::move(result));
  });
}

}  // namespace ulpgate
