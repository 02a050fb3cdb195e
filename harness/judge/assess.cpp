#include "judge/assess.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <mutex>
#include <unordered_set>

#include "support/loops.h"
#include "support/parallel.h"

namespace ulpgate {
namespace {

// With this many independent errors, the rms limit is within 1% of its floor.
constexpr size_t plenty_of_values = 1 << 16;

// Of some z scores.
struct Spread {
  int64_t count = 0;
  double max = 0;
  double squares = 0;

  void add(const std::vector<double>& scores) {
    merge({std::ssize(scores), max_over(scores.size(), [&](size_t i) { return scores[i]; }),
           sum_over(scores.size(), [&](size_t i) { return square(scores[i]); })});
  }

  void merge(const Spread& other) {
    count += other.count;
    max = std::max(max, other.max);
    squares += other.squares;
  }

  double rms(int64_t values) const {
    return values == 0 ? 0 : std::sqrt(squares / static_cast<double>(values));
  }
};

struct Tally {
  Spread errors;
  WorstElements suspects;
  double max_absolute = 0;
  double allowance = 0;
  double largest_value = 0;
  bool misses_tolerance = false;
  // How an all-zero output would fare.
  Spread zero_errors;
  bool zeros_miss_tolerance = false;
  bool answer_is_zero = true;

  void add(const ScoredBlock& block, const Tolerance& tolerance) {
    const double limit = z_limit * tolerance.scale;
    errors.add(block.z);
    const size_t count = block.z.size();
    const Expected& expected = block.expected;
    for (size_t i = 0; i < count && errors.max > limit; ++i) {
      if (block.z[i] > limit) suspects.add(block.element(i));
    }
    max_absolute = std::max(max_absolute, max_over(count, [&](size_t i) {
                              return std::abs(block.actual[i] - expected.value[i]);
                            }));
    largest_value = std::max(
        largest_value, max_over(count, [&](size_t i) { return std::abs(expected.value[i]); }));
    allowance += sum_over(count, [&](size_t i) {
      const double allowed = z_limit * expected.deviation[i] + expected.error_bound[i];
      return allowed < INFINITY ? allowed : 0;
    });
    for (size_t i = 0; i < block.z.size() && answer_is_zero; ++i) {
      answer_is_zero = round_to(block.dtype, block.expected.value[i]) == 0;
    }
    if (tolerance.kind != Tolerance::Kind::budget) {
      for (size_t i = 0; i < block.z.size(); ++i) {
        misses_tolerance = misses_tolerance || block.misses(tolerance, i, block.actual[i]);
        zeros_miss_tolerance = zeros_miss_tolerance || block.misses(tolerance, i, 0);
      }
    } else if (zero_errors.max <= limit) {
      zero_errors.add(z_scores(std::vector<double>(block.z.size()), block.expected, block.dtype));
    }
  }

  void merge(const Tally& other) {
    errors.merge(other.errors);
    for (const Element& element : other.suspects.elements()) suspects.add(element);
    max_absolute = std::max(max_absolute, other.max_absolute);
    allowance += other.allowance;
    largest_value = std::max(largest_value, other.largest_value);
    misses_tolerance = misses_tolerance || other.misses_tolerance;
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
    const bool within_budget =
        within(tally.errors, count, count) ||
        (suspects_are_cleared(tally.suspects) && second_pass_succeeds(count));
    const bool replaced = tolerance_.kind != Tolerance::Kind::budget;
    const bool passes = replaced ? !tally.misses_tolerance : within_budget;
    const bool zeros_pass =
        replaced ? !tally.zeros_miss_tolerance : within(tally.zero_errors, count, count);
    return {!passes                               ? Verdict::fail
            : zeros_pass && !tally.answer_is_zero ? Verdict::inconclusive
                                                  : Verdict::pass,
            within_budget,
            {count, tally.errors.rms(count), tally.errors.max, tally.max_absolute},
            tally.allowance,
            std::isfinite(tally.errors.max) && tally.max_absolute < tally.largest_value / 16};
  }

 private:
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
        tiles[tile].add(ScoredBlock(output_, indices, values), tolerance_);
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
  return Assessor(reference, output, tolerance).assess();
}

}  // namespace ulpgate
