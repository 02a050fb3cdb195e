#include "noise/sum.h"

#include <algorithm>
#include <optional>

#include "noise/tensor_cores.h"
#include "noise/term_sum.h"
#include "support/loops.h"

namespace ulpgate {
namespace {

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

// A sum of noisy terms, with the witness.
template <class Real>
class NoisySum {
 public:
  explicit NoisySum(const NoiseModel& model) : model_(model), values_(model, Witness::yes) {}

  void add(const Triples<Real>& terms, size_t first, size_t count) {
    const auto part = [=](const Numbers<Real>& all) {
      return std::span(all).subspan(first, count);
    };
    values_.add(part(terms.value));
    variance_ += total_of(part(terms.variance), std::identity());
    error_bound_ += total_of(part(terms.error_bound), std::identity());
    if (model_.missum != nullptr)
      kept_.insert(kept_.end(), part(terms.value).begin(), part(terms.value).end());
  }

  Triple<Real> total() const {
    Triple<Real> sum = values_.total();
    if (model_.missum != nullptr) sum.value += (*model_.missum)(kept_);
    return {sum.value, sum.variance + variance_, sum.error_bound + error_bound_};
  }

  void expect(size_t count) { kept_.reserve(model_.missum != nullptr ? count : 0); }

 private:
  const NoiseModel& model_;
  TermSum<Real> values_;
  Real variance_ = 0;
  Real error_bound_ = 0;
  std::vector<double> kept_;  // a guess at how a kernel adds needs all the terms
};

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
    auto result = Triples<Real>::unset(totals.high.size());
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

Noisy sum_of_products(const FactorPieces& factors, double addend, const NoiseModel& model,
                      Witness witness) {
  return with_reference_type(model.accumulator, [&]<class Real>(Real) {
    const std::optional<FloatFormat> of_a = declared_rounding(model, model.factors[0]);
    const std::optional<FloatFormat> of_b = declared_rounding(model, model.factors[1]);
    const auto narrowed = [](double x, const std::optional<FloatFormat>& format) {
      return format ? round_to_digits(x, format->digits, format->smallest_normal) : x;
    };
    TermSum<Real> adder(model, witness);
    std::vector<Real> terms = {addend};
    std::vector<double> products;  // all of them, for a guess at how a kernel adds
    Real flushed = subnormal<Real>(addend) ? std::abs(addend) : 0;
    Real squares = 0;
    Real narrowing_error = 0;
    factors([&](std::span<const double> a, std::span<const double> b) {
      for (size_t k = 0; k < a.size(); ++k) {
        const Real term = Real(a[k]) * b[k];
        if (model.missum != nullptr) products.push_back(a[k] * b[k]);
        if (term == 0) continue;
        terms.push_back(term);
        squares += square(term);
        if (subnormal<Real>(a[k]) || subnormal<Real>(b[k])) flushed += magnitude(term);
        if (of_a || of_b) narrowing_error += narrowed(a[k], of_a) * narrowed(b[k], of_b) - term;
      }
      adder.add(terms);
      terms.clear();
    });
    adder.add(terms);
    Triple<Real> sum = adder.total();
    if (finite(sum.value)) {
      const Real declared =
          DeclaredRounding<Real>(model).variance(sum.value - addend, squares, addend);
      sum.variance += std::max(declared, witness == Witness::yes ? square(narrowing_error) : 0);
      sum.error_bound += flushed;
    } else if (flushed == Real(INFINITY)) {
      sum.error_bound = INFINITY;  // a subnormal times an infinity
    }
    if (model.missum != nullptr) sum.value += (*model.missum)(products);
    Triples<Real> one(1);
    one.set(0, sum);
    return one;
  });
}

Noisy sums(const Noisy& terms, size_t runs, const NoiseModel& model) {
  if (terms.size() == runs) return terms;
  return terms.visit([&]<class Real>(const Triples<Real>& all) {
    Triples<Real> result(runs);
    for (size_t run = 0; run < runs; ++run) {
      const size_t length = all.size() / runs;
      NoisySum<Real> sum(model);
      sum.add(all, run * length, length);
      result.set(run, sum.total());
    }
    return Noisy(std::move(result));
  });
}

Noisy sum_of_pieces(int64_t count, const std::function<Noisy(int64_t)>& piece,
                    const NoiseModel& model) {
  return with_reference_type(model.accumulator, [&]<class Real>(Real) {
    NoisySum<Real> sum(model);
    for (int64_t i = 0; i < count; ++i) {
      const Noisy terms = piece(i);
      if (i == 0) sum.expect(count * terms.size());
      sum.add(terms.as<Real>(), 0, terms.size());
    }
    Triples<Real> one(1);
    one.set(0, sum.total());
    return one;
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
      Float witness = 0;
      Real largest_error = 0;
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
          witness += static_cast<Float>(term);
          largest_error = std::max(largest_error, magnitude(sum.value - witness));
        }
        if (!finite(sum.value)) {
          sum.variance = 0;
        } else if (!model.exact_sums) {
          const Triple<Real> own = addition_noise(sum.value, squares, count, model);
          const Real real = std::min<Real>(largest_error, witness_cap * absolute);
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

}  // namespace ulpgate
