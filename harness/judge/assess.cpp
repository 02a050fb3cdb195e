#include "judge/assess.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <map>
#include <mutex>
#include <unordered_set>

#include "judge/truncation.h"
#include "support/loops.h"
#include "support/parallel.h"

namespace ulpgate {
namespace {

// With this many independent errors, the rms limit is within 1% of its floor.
constexpr size_t plenty_of_values = 1 << 16;

constexpr int64_t tiles_checked_for_truncation = 16;

// Of some z scores.
struct Spread {
  int64_t count = 0;
  double max = 0;
  double squares = 0;
  double fourth_powers = 0;

  void add(const std::vector<double>& scores) {
    merge({std::ssize(scores), max_over(scores.size(), [&](size_t i) { return scores[i]; }),
           sum_over(scores.size(), [&](size_t i) { return square(scores[i]); }),
           sum_over(scores.size(), [&](size_t i) { return square(square(scores[i])); })});
  }

  void merge(const Spread& other) {
    count += other.count;
    max = std::max(max, other.max);
    squares += other.squares;
    fourth_powers += other.fourth_powers;
  }

  // So many normal errors would give as steady an rms. It is fewer than the values where most are
  // within the output's own rounding, and so count as 0.
  int64_t effective_count() const {
    constexpr double plenty = 1000;
    const double effective = 3 * square(squares) / fourth_powers;
    return effective < plenty ? std::min<int64_t>(count, std::llround(effective)) : count;
  }

  double rms(int64_t values) const {
    return values == 0 ? 0 : std::sqrt(squares / static_cast<double>(values));
  }
};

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

// Counts the values whose limit says nothing, as it is wider than the largest answer. That answer
// is known only at the end, so wide limits are kept by their exponent.
struct WideLimits {
  double largest_answer = 0;
  std::map<int, int64_t> by_exponent;

  void add(const Expected& expected, const Tolerance& tolerance) {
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

  void merge(const WideLimits& other) {
    largest_answer = std::max(largest_answer, other.largest_answer);
    for (const auto& [exponent, count] : other.by_exponent) by_exponent[exponent] += count;
  }

  int64_t count(DType dtype) const {
    // Where the answer is all but zero, so is a limit that only allows for flushing.
    const int widest_useful =
        std::ilogb(std::max(largest_answer, std::sqrt(accumulator_format(dtype).smallest_normal)));
    int64_t total = 0;
    for (const auto& [exponent, count] : by_exponent) total += exponent > widest_useful ? count : 0;
    return total;
  }
};

// The range of a coarse output's answers before they are rounded.
struct Answers {
  double lowest = INFINITY;
  double highest = -INFINITY;
  int64_t saturated = 0;

  void add(const ScoredBlock& block) {
    saturated += block.saturated;
    for (const double value : block.unrounded) {
      lowest = std::min(lowest, value);
      highest = std::max(highest, value);
    }
  }

  void merge(const Answers& other) {
    lowest = std::min(lowest, other.lowest);
    highest = std::max(highest, other.highest);
    saturated += other.saturated;
  }

  // A kernel that computes nothing could then pass. A test of saturation alone means to.
  std::optional<double> only_value(DType dtype) const {
    const double rounded = round_to(dtype, lowest) + 0;  // not -0
    const bool hidden = lowest < highest && rounded == round_to(dtype, highest) && saturated == 0;
    return hidden ? std::optional(rounded) : std::nullopt;
  }
};

struct Tally {
  Spread errors;
  WorstElements suspects;
  double max_absolute = 0;
  double allowance = 0;
  double bounds = 0;
  double largest_value = 0;
  double sizes = 0;  // the sum of the finite answers' magnitudes
  Truncation truncation;
  WideLimits wide_limits;
  Answers answers;
  bool misses_tolerance = false;
  bool tolerance_is_wider = false;
  // How an all-zero output would fare.
  Spread zero_errors;
  bool zeros_miss_tolerance = false;
  bool answer_is_zero = true;

  void add(const ScoredBlock& block, const Tolerance& tolerance) {
    const double limit = z_limit * tolerance.scale;
    errors.add(block.z);
    answers.add(block);
    const size_t count = block.z.size();
    const Expected& expected = block.expected;
    for (size_t i = 0; i < count && errors.max > limit; ++i) {
      if (block.z[i] > limit) suspects.add(block.element(i));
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
      allowance +=
          sum_over(count, [&](size_t i) { return allowed(i) < INFINITY ? allowed(i) : 0; });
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

  double drift() const { return sizes > 0 ? bounds / sizes : 0; }

  void merge(const Tally& other) {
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
};

class Assessor {
 public:
  Assessor(const Reference& reference, const Tensor& output, const Tolerance& tolerance)
      : reference_(reference), output_(output), tolerance_(tolerance) {}

  Assessment assess() const {
    const Tally tally = first_pass();
    const int64_t count = tally.errors.count;
    const bool within_at_once = within(tally.errors, count, count);
    const bool truncated = tally.truncation.shows();
    const bool within_budget =
        (!truncated || tolerance_.scale > 1) &&
        (within_at_once || (suspects_are_cleared(tally.suspects) && second_pass_succeeds(count)));
    const bool replaced = tolerance_.kind != Tolerance::Kind::budget;
    const bool passes = replaced ? !tally.misses_tolerance : within_budget;
    const bool zeros_pass =
        replaced ? !tally.zeros_miss_tolerance
                 : within(tally.zero_errors, count, count) ||
                       (within_budget && !within_at_once && reference_.witness_is_uncapped &&
                        zeros_pass_with_witness(count));
    const std::optional<double> only_value = tally.answers.only_value(output_.dtype());
    const bool conclusive = (!zeros_pass || tally.answer_is_zero) && !only_value;
    return {.verdict = !passes      ? Verdict::fail
                       : conclusive ? Verdict::pass
                                    : Verdict::inconclusive,
            .tolerance = tolerance_,
            .error = {count, tally.errors.rms(count), tally.errors.max, tally.max_absolute,
                      std::min({tally.errors.effective_count(), reference_.independent_errors,
                                few_distinct_values(output_)})},
            .total = output_.count(),
            .unlimited = tally.wide_limits.count(output_.dtype()),
            .allowance = tally.allowance,
            .within_budget = within_budget,
            .tolerance_is_wider = tally.tolerance_is_wider || tolerance_.scale > 1,
            .errors_are_small =
                std::isfinite(tally.errors.max) && tally.max_absolute < tally.largest_value / 16,
            .saturated = tally.answers.saturated,
            .only_value = only_value,
            .admitted = admitted(tally),
            .drift = tally.drift(),
            .is_truncated = truncated};
  }

 private:
  // The witness may have let more pass than the limit does.
  double admitted(const Tally& tally) const {
    const int64_t count = tally.errors.count;
    const double limit = std::max(rms_limit(std::min(count, reference_.independent_errors)),
                                  tally.errors.rms(count));
    return tally.sizes > 0 && std::isfinite(limit) ? limit * tally.allowance / z_limit / tally.sizes
                                                   : 0;
  }

  bool within(const Spread& spread, int64_t values, int64_t distinct_values) const {
    const int64_t independent = std::min(distinct_values, reference_.independent_errors);
    return spread.max <= z_limit * tolerance_.scale &&
           spread.rms(values) <= rms_limit(independent) * tolerance_.scale;
  }

  // Tiles are merged in order, so that the sums do not depend on the threads.
  Tally first_pass() const {
    std::vector<Tally> tiles(reference_.tile_count);
    parallel_for(reference_.tile_count, [&](int64_t tile) {
      reference_.evaluate(tile, [&](const Indices& indices, const Noisy& values) {
        const ScoredBlock block(output_, indices, values);
        tiles[tile].add(block, tolerance_);
        if (tile < tiles_checked_for_truncation) tiles[tile].truncation.add(block);
      });
    });
    Tally total;
    for (const Tally& tile : tiles) total.merge(tile);
    return total;
  }

  std::vector<double> scores_with_witness(const Indices& indices) const {
    return ScoredBlock(output_, indices, reference_.with_witness(indices)).z;
  }

  // The worst few decide nearly every real failure, at next to no cost.
  bool suspects_are_cleared(const WorstElements& suspects) const {
    Indices indices;
    for (const Element& element : suspects.elements()) indices.push_back(element.index);
    return indices.empty() ||
           (reference_.with_witness &&
            std::ranges::max(scores_with_witness(indices)) <= z_limit * tolerance_.scale);
  }

  bool zeros_pass_with_witness(int64_t count) const {
    Spread zeros;
    for (int64_t tile = 0; tile < reference_.tile_count && within(zeros, count, count); ++tile) {
      reference_.evaluate(tile, [&](const Indices& indices, const Noisy&) {
        const ScoredBlock block(output_, indices, reference_.with_witness(indices));
        zeros.add(z_scores(std::vector<double>(indices.size()), block.expected, block.dtype));
      });
    }
    return within(zeros, count, count);
  }

  // The witness for every element that needs it, and the number of distinct values.
  bool second_pass_succeeds(int64_t count) const {
    std::vector<Spread> tiles(reference_.tile_count);
    std::unordered_set<uint64_t> distinct;
    std::mutex mutex;
    std::atomic<bool> failed = false;
    parallel_for(reference_.tile_count, [&](int64_t tile) {
      if (failed) return;
      reference_.evaluate(tile, [&](const Indices& indices, const Noisy& values) {
        if (failed) return;
        const ScoredBlock block(output_, indices, values);
        std::vector<double> kept;
        Indices widened;
        for (size_t i = 0; i < indices.size(); ++i) {
          if (reference_.with_witness && block.z[i] > tolerance_.scale) {
            widened.push_back(indices[i]);
          } else {
            kept.push_back(block.z[i]);
          }
        }
        tiles[tile].add(kept);
        if (!widened.empty()) tiles[tile].add(scores_with_witness(widened));
        if (!within(tiles[tile], count, 1)) failed = true;
        const std::scoped_lock lock(mutex);
        for (const double value : block.expected.value) {
          if (distinct.size() < plenty_of_values) distinct.insert(std::bit_cast<uint64_t>(value));
        }
      });
    });
    Spread total;
    for (const Spread& tile : tiles) total.merge(tile);
    return within(total, count, distinct.size() < plenty_of_values ? std::ssize(distinct) : count);
  }

  const Reference& reference_;
  const Tensor& output_;
  const Tolerance& tolerance_;
};

}  // namespace

Assessment assess(const Reference& reference, const Tensor& output, const Tolerance& tolerance) {
  Assessment assessment = Assessor(reference, output, tolerance).assess();
  if (tolerance.scale != 1) assessment.within_budget = assess(reference, output, {}).within_budget;
  return assessment;
}

}  // namespace ulpgate
