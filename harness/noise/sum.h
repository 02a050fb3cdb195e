// The rounding noise of sums, whatever order a kernel adds them in.
#pragma once

#include <span>
#include <vector>

#include "noise/arithmetic.h"
#include "noise/noisy.h"

namespace ulpgate {

struct NoiseModel {
  DType dtype;
  Arithmetic arithmetic = {};
  bool summed_in_parts = false;  // so a narrow intermediate is each part, and not only the total
  bool exact_sums = false;       // the probe: small integers, whose partial sums need no rounding
};

inline const FloatFormat& accumulator_format(DType dtype) {
  return format_of(dtype == DType::f64 ? DType::f64 : DType::f32);
}

// Whether the model rounds operands to fewer bits than they have.
bool rounds_inputs(const NoiseModel& model);

// Sums of products of ordinary operands, each with an addend such as a bias.
struct SumTotals {
  std::vector<double> high;
  std::vector<double> low;  // only for f64
  std::vector<double> squares;
  std::vector<double> terms;  // that are not zero
  std::vector<double> addends;
};

// Operands in this range, and zeros, can neither overflow a sum nor be flushed.
struct OrdinaryRange {
  double smallest;
  double largest;

  bool holds(double value) const {
    return value == 0 || (std::abs(value) >= smallest && std::abs(value) <= largest);
  }
};
OrdinaryRange ordinary_range(DType dtype);

Noisy sums_from_totals(const SumTotals& totals, const NoiseModel& model);

// The witness is the error that real sums of the terms make. It covers correlated rounding, as
// on constant inputs, and only ever widens the budget.
enum class Witness { no, yes };

// One sum, term by term, for any operands.
Noisy sum_of_products(std::span<const double> a, std::span<const double> b, double addend,
                      const NoiseModel& model, Witness witness);

// The sum of each of `runs` equal runs of noisy terms, with the witness.
Noisy sums(const Noisy& terms, size_t runs, const NoiseModel& model);

// The same for the products of each run with `weights`. It is far quicker without the witness.
Noisy weighted_sums(const Noisy& terms, const Noisy& weights, size_t runs, const NoiseModel& model,
                    Witness witness);

}  // namespace ulpgate
