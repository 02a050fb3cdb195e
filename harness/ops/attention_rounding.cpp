#include "ops/attention_rounding.h"

#include <numbers>
#include <unordered_map>

namespace ulpgate {
namespace {

// A rounding's variance is u²v²/3 just above a power of two, and a quarter of that just below. The
// scale of a probability is the kernel's choice, so this is the mean over a binade.
constexpr double mean_over_a_binade = 0.375 / std::numbers::ln2;

// An error that many values share does not average out over an output, so it is taken near its
// largest, which is √3 deviations.
constexpr double weight_of_shared_errors = 3;

// Equal for the probabilities that lie within about one step of the format.
int64_t step_of(double probability, const FloatFormat& format) {
  const double ratio = probability / format.smallest_normal;
  if (!finite(ratio)) return -1;
  return static_cast<int64_t>((ratio < 1 ? ratio : 1 + std::log(ratio)) /
                              (2 * format.unit_roundoff()));
}

std::vector<double> normalised(const Noisy& powers, const Noisy& total) {
  std::vector<double> probabilities = powers.values();
  const double divisor = total.values().front();
  for_each_index(probabilities.size(), [&](size_t i) { probabilities[i] /= divisor; });
  return probabilities;
}

std::vector<double> roots(std::vector<double> values) {
  for (double& value : values) value = std::sqrt(value);
  return values;
}

// Of the weighted sum of each column of `terms` less its centre, if no errors are shared.
std::vector<double> independent_variances(const RowBlocks& terms,
                                          const std::vector<double>& of_weights,
                                          const std::vector<double>& centres) {
  std::vector<double> variances(centres.size());
  terms([&](size_t first, std::span<const double> block) {
    add_down_columns(block, centres.size(), variances.data(),
                     [weights = of_weights.data() + first, centre = centres.data()](
                         double value, size_t row, size_t column) {
                       return weights[row] * square(value - centre[column]);
                     });
  });
  return variances;
}

}  // namespace

std::optional<FloatFormat> kernel_format(const Context& context) {
  if (context.model.accumulator == DType::f64) return std::nullopt;
  for (const DType dtype : {context.problem.inputs.at("q").dtype, context.problem.dtype}) {
    if (dtype == DType::f16 || dtype == DType::bf16) return format_of(dtype);
  }
  return std::nullopt;
}

// As for a product: the parts' squares add up to about the sum's and the terms'. Among subnormals
// each part loses the same, however small it is.
Noisy with_rounded_parts(const Context& context, const Noisy& sums, const RowBlocks& terms,
                         const Noisy& weights, double scale) {
  const auto& declared = context.model.arithmetic.may_round;
  if (!declared.contains(partial_sums)) return sums;
  const FloatFormat format = narrow_format(declared.at(partial_sums));
  std::vector<double> squares = weights.values();
  for (double& weight : squares) weight = square(scale * weight);
  std::vector<double> variances =
      independent_variances(terms, squares, std::vector<double>(sums.size()));
  for (double& variance : variances)
    variance = rounding_variance(1.0, format.unit_roundoff()) *
               (variance + square(format.smallest_normal));
  return with_more_noise(rounded(sums, format), variances);
}

WeightErrors::WeightErrors(std::vector<double> deviations)
    : deviations_(std::move(deviations)), groups_(deviations_.size()) {}

WeightErrors::WeightErrors(std::vector<double> deviations, const std::vector<double>& probabilities,
                           const FloatFormat& format)
    : deviations_(std::move(deviations)) {
  // An f64's steps would not fit the count, and are no finer than the noise of a score.
  FloatFormat coarse = format;
  coarse.digits = std::min(format.digits, FLT_MANT_DIG);
  std::unordered_map<int64_t, size_t> first_in_step;
  groups_.assign(probabilities.size(), -1);
  group_count_ = 0;
  for (size_t i = 0; i < probabilities.size(); ++i) {
    const size_t first = first_in_step.emplace(step_of(probabilities[i], coarse), i).first->second;
    if (first != i && groups_[first] < 0) groups_[first] = group_count_++;
    groups_[i] = groups_[first];
  }
}

std::vector<double> WeightErrors::shared_variances(const RowBlocks& terms,
                                                   const std::vector<double>& centres) const {
  const size_t width = centres.size();
  std::vector<double> totals(group_count_ * width);
  std::vector<double> products(width);  // of each error with the earlier ones of its group
  terms([&](size_t first, std::span<const double> block) {
    for (size_t row = 0; row * width < block.size(); ++row) {
      const int64_t group = groups_[first + row];
      if (group < 0) continue;
      for_each_index(width, [&, deviation = deviations_[first + row]](size_t i) {
        const double error = deviation * (block[row * width + i] - centres[i]);
        products[i] += error * totals[group * width + i];
        totals[group * width + i] += error;
      });
    }
  });
  for (double& sum : products)
    sum = finite(sum) ? weight_of_shared_errors * std::max(2 * sum, 0.0) : 0;
  return products;
}

ProbabilityRounding::ProbabilityRounding(const Context& context)
    : context_(context),
      format_(kernel_format(context).value_or(accumulator_format(context.model.accumulator))) {
  const std::string type = inner_type(context.model.arithmetic, "probabilities");
  declared_ = !type.empty() && narrow_format(type).digits <= format_.digits;
  if (declared_ && narrow_format(type).digits < format_.digits) format_ = narrow_format(type);
  rounds_ = format_.digits < accumulator_format(context.model.accumulator).digits;
}

// Normalised, a probability is at its smallest, and so loses the most among the subnormals. It
// never loses more than itself, nor than all the others weigh: a weight that has the row to itself
// is 1, beside a running maximum too. A declaration allows for any scale.
std::vector<double> ProbabilityRounding::variances(const std::vector<double>& weights,
                                                   double total) const {
  std::vector<double> result(weights.size());
  const double relative = rounding_variance(1.0, format_.unit_roundoff());
  const double floor = square(format_.smallest_normal);
  for_each_index(result.size(), [&](size_t i) {
    const double most = declared_ ? weights[i] : std::min(weights[i], total - weights[i]);
    const double variance =
        std::min(square(most), relative * std::max(mean_over_a_binade * square(weights[i]), floor));
    result[i] = finite(variance) ? variance : 0;
  });
  return result;
}

Noisy ProbabilityRounding::applied(const Noisy& probabilities) const {
  Noisy marked = context_.intermediate(probabilities, "probabilities");
  return rounds_ && !declared_ ? with_more_noise(marked, variances(probabilities.values()))
                               : marked;
}

// If the total sums the rounded powers, an error weighs a value's distance from the mean, and
// otherwise the value itself.
Noisy ProbabilityRounding::of_means(const Noisy& y, const RowBlocks& values, const Noisy& powers,
                                    const Noisy& total, Witness witness) const {
  if (!rounds_) return y;
  const std::vector<double> probabilities = normalised(powers, total);
  const std::vector<double> each = variances(probabilities);
  const std::vector<double> means = y.values();
  const std::vector<double> zeros(means.size());
  const std::vector<double> plain = independent_variances(values, each, zeros);
  const std::vector<double> centred = independent_variances(values, each, means);
  std::array shared = {zeros, zeros};
  if (witness == Witness::yes) {
    const WeightErrors errors(roots(each), probabilities, format_);
    shared = {errors.shared_variances(values, zeros), errors.shared_variances(values, means)};
  }
  // An infinity times a probability that is rounded to zero is NaN.
  const bool may_vanish = std::ranges::any_of(probabilities, [&](double probability) {
    return probability > 0 && probability <= format_.unit_roundoff() * format_.smallest_normal;
  });
  std::vector<double> added(means.size());
  for (size_t i = 0; i < added.size(); ++i) {
    if (finite(means[i])) {
      added[i] =
          std::max(plain[i] + shared[0][i], centred[i] + shared[1][i]) - (declared_ ? plain[i] : 0);
    } else if (may_vanish && is_infinite(means[i])) {
      added[i] = INFINITY;
    }
  }
  return with_more_noise(y, added);
}

Noisy ProbabilityRounding::of_total(const Noisy& total, const Noisy& powers) const {
  if (!rounds_) return total;
  const std::vector<double> values = powers.values();
  const std::vector<double> each = variances(values, total.values().front());
  const RowBlocks ones = one_column(std::vector(values.size(), 1.0));
  return with_more_noise(
      total, {independent_variances(ones, each, {0}).front() +
              WeightErrors(roots(each), values, format_).shared_variances(ones, {0}).front()});
}

}  // namespace ulpgate
