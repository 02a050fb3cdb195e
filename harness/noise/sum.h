// The rounding noise of sums, whatever order a kernel adds them in.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "noise/arithmetic.h"
#include "noise/noisy.h"

namespace ulpgate {

// What has been done to an input before the op sees it.
struct Conversion {
  bool rounds = false;  // as a scale does, unless it is a power of two
  bool dequantises = false;
  std::optional<DType> stored_as = {};

  bool operator==(const Conversion&) const = default;
};

// The reference rounds such a value once, and a kernel that scales its sums instead does so apart.
constexpr int roundings_of_a_conversion = 2;

// A wrong way to add some terms. It gives what that adds to their sum.
using Missum = std::function<double(std::span<const double> terms)>;

struct NoiseModel {
  DType accumulator;  // f32, f64 or i64
  Arithmetic arithmetic = {};
  bool summed_in_parts = false;  // so a narrow intermediate is each part, and not only the total
  bool exact_sums = false;       // of whole numbers, or so small that no partial sum is rounded
  bool judges_ties = false;  // an output is so coarse that it pays to find out if they are exact
  int input_digits = DBL_MANT_DIG;         // of the widest input
  std::array<Conversion, 2> factors = {};  // of a sum of products
  Conversion addend = {};
  // The type in which a matrix unit would take the factors. Absent in other sums.
  std::optional<DType> unit_operands = {};
  // For a diagnosis. It holds for every sum but those of sums_from_totals and running_sums.
  const Missum* missum = nullptr;
  // Likewise: sums of products take the values that this GPU gives them.
  const Arithmetic* emulated = nullptr;

  bool adds_as_guessed() const { return missum != nullptr || emulated != nullptr; }
};

// Its range. Whole numbers stay within f32's.
inline FloatFormat accumulator_format(DType accumulator) {
  return format_of(accumulator == DType::f64 ? DType::f64 : DType::f32);
}

// The format that a kernel has declared that it may round such an operand to, if any.
std::optional<FloatFormat> declared_rounding(const NoiseModel& model, Conversion operand = {});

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
OrdinaryRange ordinary_range(DType accumulator);

Noisy sums_from_totals(const SumTotals& totals, const NoiseModel& model);

// The witness is the error that real sums of the terms make. It covers correlated rounding, as
// on constant inputs, and only ever widens the budget.
enum class Witness { no, yes };

// Hands the two factors of a sum's terms to its argument, a piece at a time.
using FactorPieces = std::function<void(
    const std::function<void(std::span<const double> a, std::span<const double> b)>&)>;

// One sum, term by term, for any operands.
Noisy sum_of_products(const FactorPieces& factors, double addend, const NoiseModel& model,
                      Witness witness);

// The sum of each of `runs` equal runs of noisy terms, with the witness.
Noisy sums(const Noisy& terms, size_t runs, const NoiseModel& model);

// The same for one run, which is never held whole.
Noisy sum_of_pieces(int64_t count, const std::function<Noisy(int64_t)>& piece,
                    const NoiseModel& model);

// The running sums along each run.
Noisy running_sums(const Noisy& terms, size_t runs, const NoiseModel& model);

}  // namespace ulpgate
