#include "judge/tally.h"

#include "noise/sum.h"

namespace ulpgate {
namespace {

// Whether the tolerance accepts a value that is too far out for the budget to accept many.
bool admits_more(const Tolerance& tolerance, const ScoredBlock& block, size_t i) {
  const Expected& expected = block.expected;
  const double size = std::abs(expected.value[i]);
  const double gap =
      is_integer(block.dtype) ? 1 : size * 2 * format_of(block.dtype).unit_roundoff();
  const double beyond =
      size + gap + rms_limit(INT64_MAX) * expected.deviation[i] + expected.error_bound[i];
  return tolerance.may_loosen() && std::isfinite(beyond) &&
         tolerance.accepts(beyond, size, block.dtype);
}

}  // namespace

void Spread::add(const std::vector<double>& scores) {
  merge({std::ssize(scores), max_over(scores.size(), [&](size_t i) { return scores[i]; }),
         sum_over(scores.size(), [&](size_t i) { return square(scores[i]); }),
         sum_over(scores.size(), [&](size_t i) { return square(square(scores[i])); })});
}

void Spread::merge(const Spread& other) {
  count += other.count;
  max = std::max(max, other.max);
  squares += other.squares;
  fourth_powers += other.fourth_powers;
}

int64_t Spread::effective_count() const {
  constexpr double plenty = 1000;
  const double effective = 3 * square(squares) / fourth_powers;
  return effective < plenty ? std::min<int64_t>(count, std::llround(effective)) : count;
}

double Spread::rms(int64_t values) const {
  return values == 0 ? 0 : std::sqrt(squares / static_cast<double>(values));
}

void WideLimits::add(const Expected& expected, const Tolerance& tolerance) {
  const size_t count = expected.value.size();
  const auto limit = [&,
                      scale = tolerance.kind == Tolerance::Kind::budget ? z_limit : 0](size_t i) {
    const double bound = expected.error_bound[i];
    const double width = scale == 0 ? 0 : scale * expected.deviation[i] + bound;
    return bound == INFINITY ? bound : is_not_finite(expected.value[i]) ? 0 : width;
  };
  largest_answer = std::max(largest_answer, max_over(count, [&](size_t i) {
                              return is_not_finite(expected.value[i] + expected.error_bound[i])
                                         ? 0
                                         : std::abs(expected.value[i]);
                            }));
  if (max_over(count, limit) <= largest_answer) return;
  for (size_t i = 0; i < count; ++i) {
    if (limit(i) > largest_answer) ++by_exponent[std::ilogb(limit(i))];
  }
}

void WideLimits::merge(const WideLimits& other) {
  largest_answer = std::max(largest_answer, other.largest_answer);
  for (const auto& [exponent, count] : other.by_exponent) by_exponent[exponent] += count;
}

int64_t WideLimits::count(DType dtype) const {
  // Where the answer is all but zero, so is a limit that only allows for flushing.
  const int widest_useful =
      std::ilogb(std::max(largest_answer, std::sqrt(accumulator_format(dtype).smallest_normal)));
  int64_t total = 0;
  for (const auto& [exponent, count] : by_exponent) total += exponent > widest_useful ? count : 0;
  return total;
}

void Answers::add(const ScoredBlock& block) {
  saturated += block.saturated;
  for (const double value : block.unrounded) {
    lowest = std::min(lowest, value);
    highest = std::max(highest, value);
  }
}

void Answers::merge(const Answers& other) {
  lowest = std::min(lowest, other.lowest);
  highest = std::max(highest, other.highest);
  saturated += other.saturated;
}

std::optional<double> Answers::only_value(DType dtype) const {
  const double rounded = round_to(dtype, lowest) + 0;  // not -0
  const bool hidden = lowest < highest && rounded == round_to(dtype, highest) && saturated == 0;
  return hidden ? std::optional(rounded) : std::nullopt;
}

void ErrorTally::add(const ScoredBlock& block, const Tolerance& tolerance) {
  const double limit = z_limit * tolerance.scale;
  errors.add(block.z);
  answers.add(block);
  const size_t count = block.z.size();
  const Expected& expected = block.expected;
  for (size_t i = 0; i < count && errors.max > limit; ++i) {
    if (block.z[i] >= suspects.lowest_kept() && block.z[i] > limit) suspects.add(block.element(i));
  }
  max_absolute = std::max(max_absolute, max_over(count, [&](size_t i) {
                            return std::abs(block.actual[i] - expected.value[i]);
                          }));
  const double largest = max_over(count, [&](size_t i) { return std::abs(expected.value[i]); });
  largest_value = std::max(largest_value, largest);
  sizes += sum_over(count, [&](size_t i) {
    return is_not_finite(expected.value[i]) ? 0 : std::abs(expected.value[i]);
  });
  bounds += sum_over(count, [&](size_t i) {
    return is_not_finite(expected.error_bound[i]) ? 0 : expected.error_bound[i];
  });
  const auto allowed = [&](size_t i) {
    return z_limit * expected.deviation[i] + expected.error_bound[i];
  };
  // In nearly every block, even the sum of the limits is below the largest value.
  if (const double sum = sum_over(count, allowed); sum <= largest && std::isfinite(largest)) {
    allowance += sum;
    wide_limits.largest_answer = std::max(wide_limits.largest_answer, largest);
  } else {
    allowance += sum_over(count, [&](size_t i) { return allowed(i) < INFINITY ? allowed(i) : 0; });
    wide_limits.add(expected, tolerance);
  }
  for (size_t i = 0; i < block.z.size() && answer_is_zero; ++i) {
    answer_is_zero =
        !std::isnan(expected.value[i]) && round_to(block.dtype, expected.value[i]) == 0;
  }
  if (tolerance.kind != Tolerance::Kind::budget) {
    for (size_t i = 0; i < block.z.size(); ++i) {
      misses_tolerance = misses_tolerance || block.misses(tolerance, i, block.actual[i]);
      zeros_miss_tolerance = zeros_miss_tolerance || block.misses(tolerance, i, 0);
      tolerance_is_wider = tolerance_is_wider || admits_more(tolerance, block, i);
    }
  } else if (zero_errors.max <= limit) {
    zero_errors.add(z_scores(std::vector<double>(block.z.size()), block.expected, block.dtype));
  }
}

void ErrorTally::merge(const ErrorTally& other) {
  errors.merge(other.errors);
  answers.merge(other.answers);
  for (const Element& element : other.suspects.elements()) suspects.add(element);
  max_absolute = std::max(max_absolute, other.max_absolute);
  allowance += other.allowance;
  bounds += other.bounds;
  sizes += other.sizes;
  truncation.merge(other.truncation);
  largest_value = std::max(largest_value, other.largest_value);
  wide_limits.merge(other.wide_limits);
  misses_tolerance = misses_tolerance || other.misses_tolerance;
  tolerance_is_wider = tolerance_is_wider || other.tolerance_is_wider;
  zero_errors.merge(other.zero_errors);
  zeros_miss_tolerance = zeros_miss_tolerance || other.zeros_miss_tolerance;
  answer_is_zero = answer_is_zero && other.answer_is_zero;
}

}  // namespace ulpgate
