#include "judge/diagnosis.h"

#include <algorithm>
#include <mutex>

#include "judge/coarse.h"
#include "support/parallel.h"

namespace ulpgate {
namespace {

constexpr size_t worst_shown = 3;

// Sums of squares, over the finite values.
struct Sizes {
  double errors = 0;
  double gaps = 0;
  double deviations = 0;

  void add(const ScoredBlock& block) {
    const Expected& expected = block.expected;
    for (size_t i = 0; i < block.z.size(); ++i) {
      const double value = expected.value[i];
      if (!std::isfinite(block.actual[i] - value + expected.error_bound[i])) continue;
      merge({square(block.actual[i] - value),
             square(2 * half_gap(value, value, format_of(block.dtype))),
             square(expected.deviation[i])});
    }
  }

  void merge(const Sizes& other) {
    errors += other.errors;
    gaps += other.gaps;
    deviations += other.deviations;
  }
};

// What a pass over every element finds. Nothing in it depends on their order.
struct Evidence {
  explicit Evidence(const Tensor& output)
      : shape(output.shape()),
        columns(shape.empty() ? 1 : shape.back()),
        rows(output.count() / columns),
        lowest(shape),
        highest(shape.size()) {
    picture.shape = shape;
    picture.in_noise.map.assign(std::min(rows, ErrorPicture::largest_side),
                                std::vector<double>(std::min(columns, ErrorPicture::largest_side)));
    picture.in_noise.histogram.resize(ErrorPicture::bucket_ends.size() + 1);
  }

  void draw(ErrorPicture::Errors& errors, int64_t index, double error) const {
    auto& line = errors.map[index / columns * std::ssize(errors.map) / rows];
    double& cell = line[index % columns * std::ssize(line) / columns];
    cell = std::max(cell, error);
    const auto& ends = ErrorPicture::bucket_ends;
    ++errors.histogram[std::ranges::lower_bound(ends, error) - ends.begin()];
  }

  void add(const Element& element) {
    draw(picture.in_noise, element.index, element.z);
    const double error = std::abs(element.actual - element.expected);
    if (std::isfinite(error)) {
      absolute = std::max(absolute, error);
      if (error > 0) relative = std::max(relative, error / std::abs(element.expected));
    } else if (element.z > z_limit) {
      absolute = relative = INFINITY;
    }
  }

  // Those that are nearly wrong show whether the wrong ones are only the tip of a wider fault.
  void add_to_box(const Element& element) {
    const auto at = coordinates(element.index, shape);
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      lowest[axis] = std::min(lowest[axis], at[axis]);
      highest[axis] = std::max(highest[axis], at[axis]);
    }
  }

  Shape shape;
  int64_t columns;
  int64_t rows;
  int64_t wrong = 0;
  // The box around the wrong and the doubtful elements.
  std::vector<int64_t> lowest;
  std::vector<int64_t> highest;
  WorstElements worst;
  double absolute = 0;
  double relative = 0;
  std::map<int64_t, Sizes> sizes;  // by tile
  ErrorPicture picture;
  // Those that give every wrong value of a coarse output, the most telling first.
  std::vector<Slip::Kind> roundings = {Slip::Kind::wraps, Slip::Kind::breaks_ties,
                                       Slip::Kind::truncates};
};

// Above 1 exactly if the element is wrong, also once it is cut to three digits.
double share_of(const Tolerance& tolerance, const Element& element, DType dtype, bool wrong) {
  const double share =
      tolerance.kind == Tolerance::Kind::budget
          ? element.z / (z_limit * tolerance.scale)
          : std::abs(element.actual - element.expected) / tolerance.reach(element.expected, dtype);
  if (std::isnan(share)) return wrong ? INFINITY : 0;
  return wrong ? std::max(share, 1.01) : std::min(share, 1.0);
}

Evidence gather_evidence(const Reference& reference, const Tensor& output,
                         const Tolerance& tolerance) {
  const bool replaced = tolerance.kind != Tolerance::Kind::budget;
  Evidence evidence(output);
  std::optional<ErrorPicture::Errors>& shares = evidence.picture.in_tolerance;
  if (tolerance != Tolerance()) shares = evidence.picture.in_noise;
  std::mutex mutex;
  parallel_for(reference.tile_count, [&](int64_t tile) {
    reference.evaluate(tile, [&](const Indices& indices, const Noisy& values) {
      const ScoredBlock block(output, indices, values);
      const std::scoped_lock lock(mutex);
      evidence.sizes[tile].add(block);
      for (size_t i = 0; i < indices.size(); ++i) {
        const bool wrong = replaced ? block.misses(tolerance, i, block.actual[i])
                                    : block.z[i] > z_limit * tolerance.scale;
        if (block.expected.error_bound[i] != INFINITY) evidence.add(block.element(i));
        if (shares)
          evidence.draw(*shares, indices[i],
                        share_of(tolerance, block.element(i), block.dtype, wrong));
        evidence.wrong += wrong ? 1 : 0;
        if (wrong || (!replaced && 2 * block.z[i] > z_limit * tolerance.scale))
          evidence.add_to_box(block.element(i));
        std::erase_if(evidence.roundings, [&](Slip::Kind rounding) {
          return wrong &&
                 (block.unrounded.empty() ||
                  !follows_from(rounding, block.actual[i], block.unrounded[i], block.dtype));
        });
        if (wrong || (!replaced && block.z[i] > 0)) evidence.worst.add(block.element(i));
      }
    });
  });
  return evidence;
}

std::vector<Diagnosis::Range> box_around_errors(const Evidence& evidence) {
  std::vector<Diagnosis::Range> box;
  for (size_t axis = 0; axis < evidence.shape.size() && evidence.wrong > 1; ++axis) {
    const int64_t low = evidence.lowest[axis];
    const int64_t high = evidence.highest[axis];
    const double share =
        static_cast<double>(high - low + 1) / static_cast<double>(evidence.shape[axis]);
    // Leave out what scattered errors would do by chance, and edges that any fault spares, such as
    // the first row of causal attention.
    if (share <= 0.75 && std::pow(share, evidence.wrong - 1) < 0.01)
      box.push_back({axis, low, high});
  }
  return box;
}

// Any small error that flips a value does so toward zero half of the time.
std::optional<Slip> wrong_rounding(const Evidence& evidence) {
  constexpr int64_t beyond_chance = 16;
  if (evidence.roundings.empty()) return std::nullopt;
  const Slip::Kind kind = evidence.roundings.front();
  const int64_t needed = kind == Slip::Kind::truncates ? beyond_chance : 1;
  return evidence.wrong >= needed ? std::optional(Slip{kind}) : std::nullopt;
}

}  // namespace

Diagnosis diagnose(const Reference& reference, const Tensor& output, const Tolerance& tolerance) {
  const Evidence evidence = gather_evidence(reference, output, tolerance);
  std::vector<Element> worst = evidence.worst.elements();
  worst.resize(std::min(worst.size(), std::clamp<size_t>(evidence.wrong, 1, worst_shown)));
  Sizes sizes;
  for (const auto& tile : evidence.sizes) sizes.merge(tile.second);
  return {.dtype = output.dtype(),
          .shape = output.shape(),
          .wrong = evidence.wrong,
          .worst = std::move(worst),
          .box = box_around_errors(evidence),
          .atol = evidence.absolute,
          .rtol = evidence.relative,
          .ulps = std::sqrt(sizes.errors / sizes.gaps),
          .times_correct = std::sqrt(sizes.errors / (sizes.deviations + sizes.gaps / 12)),
          .slip = wrong_rounding(evidence),
          .picture = evidence.picture};
}

}  // namespace ulpgate
