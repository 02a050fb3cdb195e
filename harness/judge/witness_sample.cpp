// The witness leaves a share from 0 to 1 of each z². If values are drawn in proportion to their z²,
// the mean of their shares estimates that of the whole sum, and Chernoff's bound says how well.
#include "judge/witness_sample.h"

#include <mutex>
#include <numeric>
#include <unordered_set>

#include "support/parallel.h"
#include "tensor/digest.h"

namespace ulpgate {
namespace {

constexpr double log_of_the_odds = 20.7;  // of a billion to one
// With so many independent errors, the rms limit is within 1% of its floor.
constexpr size_t enough_distinct = 1 << 16;

struct WeightedSample {
  std::map<int64_t, std::pair<double, int64_t>> drawn;  // by index: its z, and how often
  std::unordered_set<double> answers;                   // of the tiles that were read
};

// One from each of `size` equal stretches of the running sum of z².
WeightedSample draw_by_squares(const Reference& reference, const Tensor& output,
                               const std::vector<double>& squares, int64_t size) {
  std::vector<double> ends(squares.size());
  std::partial_sum(squares.begin(), squares.end(), ends.begin());
  std::vector<double> marks(size);
  for (int64_t i = 0; i < size; ++i) {
    const double share = static_cast<double>(hash("", i) >> 11) * 0x1p-53;
    marks[i] = (static_cast<double>(i) + share) / static_cast<double>(size) * ends.back();
  }
  WeightedSample sample;
  std::mutex mutex;
  parallel_for(reference.tile_count, [&](int64_t tile) {
    double passed = tile == 0 ? 0 : ends[tile - 1];
    auto mark = std::ranges::lower_bound(marks, passed);
    const auto last = std::ranges::lower_bound(marks, ends[tile]);
    if (mark == last) return;
    reference.evaluate(tile, [&](const Indices& indices, const Noisy& values) {
      const ScoredBlock block(output, indices, values);
      const std::scoped_lock lock(mutex);
      for (size_t i = 0; i < indices.size(); ++i) {
        for (passed += square(block.z[i]); mark != last && *mark < passed; ++mark)
          ++sample.drawn.try_emplace(indices[i], block.z[i], 0).first->second.second;
        if (sample.answers.size() < enough_distinct && finite(block.expected.value[i]))
          sample.answers.insert(block.expected.value[i]);
      }
    });
  });
  return sample;
}

// Kullback and Leibler's, of one chance from a lower one.
double divergence(double seen, double limit) {
  const double rest = seen < 1 ? (1 - seen) * std::log((1 - seen) / (1 - limit)) : 0;
  return seen * std::log(seen / limit) + rest;
}

}  // namespace

bool fails_despite_witness(const Reference& reference, const Tensor& output,
                           const std::vector<double>& squares, int64_t count, double scale) {
  const double total = std::accumulate(squares.begin(), squares.end(), 0.0);
  // The share of that total which would pass, with so many distinct answers.
  const auto passing_share = [&](int64_t distinct) {
    const double limit = scale * rms_limit(std::min(distinct, reference.independent_errors));
    return square(limit) * static_cast<double>(count) / total;
  };
  if (!reference.with_witness || !finite(total) || passing_share(count) >= 1) return false;
  for (int64_t size = 64; 16 * size <= count; size *= 8) {
    const WeightedSample sample = draw_by_squares(reference, output, squares, size);
    Indices indices;
    for (const auto& entry : sample.drawn) indices.push_back(entry.first);
    const std::vector<double> z = ScoredBlock(output, indices, reference.with_witness(indices)).z;
    double left = 0;
    for (size_t i = 0; i < indices.size(); ++i) {
      const auto [before, times] = sample.drawn.at(indices[i]);
      left += static_cast<double>(times) * std::min(square(z[i] / before), 1.0);
    }
    left /= static_cast<double>(size);
    if (left <= passing_share(count)) return false;
    const double limit = passing_share(std::ssize(sample.answers));
    if (left > limit && static_cast<double>(size) * divergence(left, limit) > log_of_the_odds)
      return true;
  }
  return false;
}

}  // namespace ulpgate
