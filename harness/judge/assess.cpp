#include "judge/assess.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <mutex>
#include <unordered_set>

#include "judge/tally.h"
#include "judge/witness_sample.h"
#include "support/activity.h"
#include "support/parallel.h"

namespace ulpgate {
namespace {

// With this many independent errors, the rms limit is within 1% of its floor.
constexpr size_t plenty_of_values = 1 << 16;

constexpr double z_beyond_doubt = 30 * z_limit;  // under a rough witness
constexpr int64_t tiles_checked_for_truncation = 16;

class Assessor {
 public:
  Assessor(const Reference& reference, const Tensor& output, const Tolerance& tolerance)
      : reference_(reference), output_(output), tolerance_(tolerance) {}

  Assessment assess() const {
    std::vector<double> squares;
    const ErrorTally tally = first_pass(squares);
    const int64_t count = tally.errors.count;
    const bool within_at_once = within(tally.errors, count, count);
    const bool truncated = tally.truncation.shows();
    const bool within_budget =
        (!truncated || tolerance_.scale > 1) &&
        (within_at_once ||
         (suspects_are_cleared(tally.suspects) &&
          !fails_despite_witness(reference_, output_, squares, count, tolerance_.scale) &&
          second_pass_succeeds(count)));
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
  double admitted(const ErrorTally& tally) const {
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
  ErrorTally first_pass(std::vector<double>& squares_by_tile) const {
    std::vector<ErrorTally> tiles(reference_.tile_count);
    Activity judging("judging tiles", reference_.tile_count);
    parallel_for(reference_.tile_count, [&](int64_t tile) {
      reference_.evaluate(tile, [&](const Indices& indices, const Noisy& values) {
        const ScoredBlock block(output_, indices, values);
        tiles[tile].add(block, tolerance_);
        if (tile < tiles_checked_for_truncation) tiles[tile].truncation.add(block);
      });
      judging.count_step();
    });
    ErrorTally total;
    for (const ErrorTally& tile : tiles) {
      total.merge(tile);
      squares_by_tile.push_back(tile.errors.squares);
    }
    return total;
  }

  std::vector<double> scores_with_witness(const Indices& indices) const {
    return ScoredBlock(output_, indices, reference_.with_witness(indices)).z;
  }

  // The worst few decide nearly every real failure, at next to no cost.
  bool suspects_are_cleared(const WorstElements& suspects) const {
    Indices indices;
    for (const Element& element : suspects.elements()) indices.push_back(element.index);
    const auto are_within = [&](const auto& witness, double limit) {
      return std::ranges::max(ScoredBlock(output_, indices, witness(indices)).z) <=
             limit * tolerance_.scale;
    };
    const auto& rough = reference_.with_rough_witness;
    return indices.empty() ||
           (reference_.with_witness && (!rough || are_within(rough, z_beyond_doubt)) &&
            are_within(reference_.with_witness, z_limit));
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
    Activity judging("judging doubtful tiles again", reference_.tile_count);
    parallel_for(reference_.tile_count, [&](int64_t tile) {
      judging.count_step();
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
