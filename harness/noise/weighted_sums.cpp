#include "noise/weighted_sums.h"

#include <cstring>

#include "noise/tensor_cores.h"
#include "noise/term_sum.h"
#include "tensor/shape.h"

namespace ulpgate {
namespace {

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

// The compiler does not keep several running sums in registers by itself, so the two hot loops name
// their vectors. Each sum has one order, whatever the instruction set.
using Four [[gnu::vector_size(32)]] = double;

// Gives the sum of the products of one row with the weights, and that of their squares.
std::pair<double, double> weigh_row(const double* values, const double* weights, size_t width) {
  Four totals = {};
  Four squares = {};
  size_t i = 0;
#pragma GCC unroll 2
  for (; i + 4 <= width; i += 4) {
    Four products;
    Four factors;
    std::memcpy(&products, values + i, sizeof products);
    std::memcpy(&factors, weights + i, sizeof factors);
    products *= factors;
    totals += products;
    squares += products * products;
  }
  std::pair sums((totals[0] + totals[2]) + (totals[1] + totals[3]),
                 (squares[0] + squares[2]) + (squares[1] + squares[3]));
  for (; i < width; ++i) {
    sums.first += values[i] * weights[i];
    sums.second += square(values[i] * weights[i]);
  }
  return sums;
}

// Adds to the sums, the squares and the variances of as many columns as `Count` of `Lanes` hold.
template <class Lanes, size_t Count>
void weigh_columns(const double* values, size_t rows, size_t width, const double* weights,
                   const double* variances, const std::array<double*, 3>& totals) {
  constexpr size_t step = sizeof(Lanes) / sizeof(uint64_t);
  // NOLINTNEXTLINE(modernize-avoid-c-arrays): a template argument loses the vector's attributes.
  Lanes sums[3][Count] = {};
  for (size_t row = 0; row < rows; ++row) {
#pragma GCC unroll 2
    for (size_t i = 0; i < Count; ++i) {
      Lanes terms;
      std::memcpy(&terms, values + row * width + i * step, sizeof terms);
      const Lanes products = terms * weights[row];
      sums[0][i] += products;
      sums[1][i] += products * products;
      sums[2][i] += terms * terms * variances[row];
    }
  }
  std::array<std::array<double, Count * step>, 3> parts;
  std::memcpy(&parts, sums, sizeof sums);
  for (size_t kind = 0; kind < parts.size(); ++kind) {
    for (size_t i = 0; i < Count * step; ++i) totals[kind][i] += parts[kind][i];
  }
}

// With the witness, or with a guess at how a kernel adds.
Triple<double> sum_term_by_term(std::span<const double> terms, std::span<const double> weights,
                                double squares, const NoiseModel& model, Witness witness) {
  Numbers<double> products(terms.size());
  for_each_index(products.size(), [&](size_t k) { products[k] = terms[k] * weights[k]; });
  // A guess is tried for its values, and most of the time would go to the witness.
  TermSum<double> adder(model, model.adds_as_guessed() ? Witness::no : witness);
  adder.add(products);
  Triple<double> sum = adder.total();
  sum.variance += squares * rounding_variance(1.0);
  if (model.missum != nullptr) sum.value += (*model.missum)(products);
  return sum;
}

}  // namespace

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
        sum = sums(products, 1, model).template as<Real>().get(0);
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

PlainSums::PlainSums(size_t count, const Noisy& weights, const PlainValues& terms)
    : weights_(weights.as<double>()),
      terms_(terms),
      weights_vary_(max_over(weights.size(), [&](size_t k) { return weights_.variance[k]; }) > 0),
      weights_bound_(sum_over(weights.size(), [&](size_t k) { return weights_.error_bound[k]; })),
      variances_(count),
      error_bounds_(count) {
  totals_.high = totals_.squares = totals_.addends = variances_;
  const int64_t nonzeros =
      count_where(weights.size(), [&](size_t k) { return weights_.value[k] != 0; });
  totals_.terms.assign(count, terms.has_zeros ? 0 : static_cast<double>(nonzeros));
}

// `add` takes the totals to add to, and their term for a value and the number of its weight.
template <class Add>
void PlainSums::add_the_rare(Add add) {
  if (weights_bound_ > negligible_bound) {
    add(error_bounds_, [bounds = weights_.error_bound.data()](double value, size_t k) {
      return std::abs(value) * bounds[k];
    });
  }
  if (terms_.has_zeros) {
    add(totals_.terms, [weights = weights_.value.data()](double value, size_t k) {
      return value * weights[k] != 0 ? 1.0 : 0.0;
    });
  }
}

void PlainSums::add_rows(size_t first, std::span<const double> block) {
  const size_t width = weights_.size();
  const size_t rows = block.size() / width;
  vectorised([&] {
    for (size_t row = 0; row < rows; ++row) {
      std::tie(totals_.high[first + row], totals_.squares[first + row]) =
          weigh_row(&block[row * width], weights_.value.data(), width);
    }
  });
  const auto add = [&](std::vector<double>& totals, auto term) {
    for (size_t row = 0; row < rows; ++row)
      totals[first + row] =
          sum_over(width, [&](size_t k) { return term(block[row * width + k], k); });
  };
  if (weights_vary_)
    add(variances_, [&](double term, size_t k) { return square(term) * weights_.variance[k]; });
  add_the_rare(add);
}

void PlainSums::add_columns(size_t first, std::span<const double> block) {
  const size_t width = variances_.size();
  const size_t rows = block.size() / width;
  const double* const weights = &weights_.value[first];
  const double* const variances = &weights_.variance[first];
  const auto totals = [&](size_t column) {
    return std::array{&totals_.high[column], &totals_.squares[column], &variances_[column]};
  };
  vectorised([&] {
    size_t i = 0;
    for (; i + 8 <= width; i += 8)
      weigh_columns<Four, 2>(&block[i], rows, width, weights, variances, totals(i));
    for (; i < width; ++i)
      weigh_columns<double, 1>(&block[i], rows, width, weights, variances, totals(i));
  });
  add_the_rare([&](std::vector<double>& totals, auto term) {
    add_down_columns(block, width, totals.data(),
                     [=](double value, size_t row, size_t) { return term(value, first + row); });
  });
}

std::optional<Noisy> PlainSums::finish(
    const NoiseModel& model, Witness witness, int64_t depth,
    const std::function<std::span<const double>(size_t)>& terms_of) const {
  const size_t count = variances_.size();
  const auto is_unusual = [&](size_t i) {
    return !finite(variances_[i] + error_bounds_[i]) || !(totals_.squares[i] < FLT_MAX);
  };
  if (!finite(weights_bound_) || count_where(count, is_unusual) > 0) return std::nullopt;
  // The operands' declared roundings are in their noise already.
  const NoiseModel additions = {model.accumulator,
                                {.truncating_block = model.arithmetic.truncating_block}};
  Triples<double> all = sums_from_totals(totals_, additions).as<double>();
  // A kernel may give a weight of zero the smallest normal number instead.
  const double flushed = static_cast<double>(depth - std::ssize(weights_.value)) * FLT_MIN +
                         (weights_bound_ > negligible_bound ? 0 : weights_bound_);
  const double shared_bound =
      flushed * terms_.largest + terms_.error_bound * sum_over(weights_.size(), [&](size_t k) {
                                   return std::abs(weights_.value[k]);
                                 });
  const auto add_operand_noise = [&](size_t i) {
    all.variance[i] += variances_[i] + terms_.relative_variance * totals_.squares[i];
    all.error_bound[i] += error_bounds_[i] + shared_bound;
  };
  if (witness == Witness::no && !model.adds_as_guessed()) {
    for_each_index(count, add_operand_noise);
    return TensorCores(model).widened(Noisy(std::move(all)), totals_, depth);
  }
  const bool on_units = involves_tensor_cores(model);
  UnitTerms unit_terms = {{}, {weights_.value.begin(), weights_.value.end()}};
  for (size_t i = 0; i < count; ++i) {
    const std::span<const double> terms = terms_of(i);
    all.set(i, sum_term_by_term(terms, weights_.value, totals_.squares[i], model, witness));
    add_operand_noise(i);
    if (!on_units) continue;
    unit_terms.a.assign(terms.begin(), terms.end());
    all.set(i, on_tensor_cores(all.get(i), unit_terms, model, witness));
  }
  return Noisy(std::move(all));
}

}  // namespace ulpgate
