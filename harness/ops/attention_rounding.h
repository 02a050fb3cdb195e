// The roundings that attention's kernels make without declaring them, and the errors that the
// weights of a sum may share.
#pragma once

#include "ops/head_matrix.h"

namespace ulpgate {

// In an f16 or a bf16 problem, that type: kernels round to it what they give to a matrix unit.
std::optional<FloatFormat> kernel_format(const Context& context);

// `sums` is `scale` times the weighted sums of the columns of `terms`. This allows for rounding
// their parts, such as each head's share of dk, if `may_round` names the partial sums.
Noisy with_rounded_parts(const Context& context, const Noisy& sums, const RowBlocks& terms,
                         const Noisy& weights, double scale);

// The errors of a sum's weights, which are probabilities or proportional to them.
class WeightErrors {
 public:
  // A deviation has the sign of its error, where that is shared. Probabilities that are too close
  // for `format` to tell apart round alike, at whatever scale a kernel holds them.
  WeightErrors(std::vector<double> deviations, const std::vector<double>& probabilities,
               const FloatFormat& format);
  // All of them may be one error.
  explicit WeightErrors(std::vector<double> deviations);

  // For each column of `terms`, less its centre: what the weighted sum's variance gains if the
  // weights that may share an error do.
  std::vector<double> shared_variances(const RowBlocks& terms,
                                       const std::vector<double>& centres) const;

 private:
  std::vector<double> deviations_;
  Indices groups_;  // of each weight, or -1 if it shares its error with no other
  int64_t group_count_ = 1;
};

// The rounding of the probabilities, by default or as declared: before or after they are
// normalised, and beside any running maximum.
class ProbabilityRounding {
 public:
  explicit ProbabilityRounding(const Context& context);

  // What they are rounded to, or else the accumulator.
  const FloatFormat& format() const { return format_; }
  // Normalised probabilities with the noise of their rounding.
  Noisy applied(const Noisy& probabilities) const;
  // `y` is the mean of each column of `values` under powers / total, and has the noise that
  // Context::intermediate gave the powers. This adds the rest.
  Noisy of_means(const Noisy& y, const RowBlocks& values, const Noisy& powers, const Noisy& total,
                 Witness witness) const;
  // The total of the powers, which kernels may sum after they have rounded them.
  Noisy of_total(const Noisy& total, const Noisy& powers) const;

 private:
  std::vector<double> variances(const std::vector<double>& weights, double total = 1) const;

  const Context& context_;
  FloatFormat format_;
  bool rounds_ = false;
  bool declared_ = false;
};

}  // namespace ulpgate
