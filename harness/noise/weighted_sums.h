// Many sums of products that share their weights, as a matrix times a vector.
#pragma once

#include "noise/sum.h"

namespace ulpgate {

// The sums of the products of each run with `weights`. It is far quicker without the witness.
Noisy weighted_sums(const Noisy& terms, const Noisy& weights, size_t runs, const NoiseModel& model,
                    Witness witness);

// Values in the ordinary range of f32, which need no noise for each: all have this.
struct PlainValues {
  double relative_variance = 0;
  double error_bound = 0;
  double largest = 0;
  bool has_zeros = false;
};

// The same sums for plain terms, ten times as fast. The terms come in blocks of whole rows.
class PlainSums {
 public:
  // `weights` must outlive it.
  PlainSums(size_t count, const Noisy& weights, const PlainValues& terms);

  // Each row is one sum, from the sum `first` on.
  void add_rows(size_t first, std::span<const double> block);
  // Each row has one term of every sum, from the weight `first` on.
  void add_columns(size_t first, std::span<const double> block);

  // Nothing if some weight is infinite, unspecified or near overflow. The sums have `depth` terms,
  // and those that were not added weigh zero. `terms_of` gives one sum's, and is called in order.
  std::optional<Noisy> finish(
      const NoiseModel& model, Witness witness, int64_t depth,
      const std::function<std::span<const double>(size_t sum)>& terms_of) const;

 private:
  template <class Add>
  void add_the_rare(Add add);

  const Triples<double>& weights_;
  PlainValues terms_;
  bool weights_vary_;
  double weights_bound_;  // their sum
  SumTotals totals_;
  // What the weights' noise gives.
  std::vector<double> variances_;
  std::vector<double> error_bounds_;
};

}  // namespace ulpgate
