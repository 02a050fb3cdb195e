#include "judge/diagnosis.h"

#include <algorithm>
#include <mutex>

#include "judge/coarse.h"
#include "support/activity.h"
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
    const auto sum_of_squares = [&](auto size) {
      return sum_over(block.z.size(), [&, size](size_t i) {
        const bool counts = finite(block.actual[i] - expected.value[i] + expected.error_bound[i]);
        return counts ? square(size(i)) : 0;
      });
    };
    merge({sum_of_squares([&](size_t i) { return block.actual[i] - expected.value[i]; }),
           sum_of_squares([&, format = format_of(block.dtype)](size_t i) {
             return 2 * half_gap(expected.value[i], expected.value[i], format);
           }),
           sum_of_squares([&](size_t i) { return expected.deviation[i]; })});
  }

  void merge(const Sizes& other) {
    errors += other.errors;
    gaps += other.gaps;
    deviations += other.deviations;
  }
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

// Calls visit(first, end) for each run of neighbours in one row of `columns`.
template <class Visit>
void for_each_run_in_a_row(const Indices& indices, int64_t columns, Visit visit) {
  for (size_t first = 0, end = 0; first < indices.size(); first = end) {
    const size_t most =
        std::min<size_t>(indices.size(), first + columns - indices[first] % columns);
    for (end = first + 1; end < most && indices[end] == indices[end - 1] + 1;) ++end;
    visit(first, end);
  }
}

// What a pass over every element finds. Nothing in it depends on their order.
class Evidence {
 public:
  Evidence(const Tensor& output, const Tolerance& tolerance)
      : shape(output.shape()),
        lowest(shape),
        highest(shape.size()),
        tolerance_(tolerance),
        replaced_(tolerance.kind != Tolerance::Kind::budget),
        columns_(shape.empty() ? 1 : shape.back()),
        rows_(output.count() / columns_) {
    picture.shape = shape;
    picture.in_noise.map.assign(
        std::min(rows_, ErrorPicture::largest_side),
        std::vector<double>(std::min(columns_, ErrorPicture::largest_side)));
    picture.in_noise.histogram.resize(ErrorPicture::bucket_ends.size() + 1);
    if (tolerance != Tolerance()) picture.in_tolerance = picture.in_noise;
  }

  void add(const ScoredBlock& block, int64_t tile) {
    const size_t count = block.z.size();
    const double limit = z_limit * tolerance_.scale;
    std::vector<uint8_t> is_wrong(count);
    for (size_t i = 0; i < count; ++i)
      is_wrong[i] =
          (replaced_ ? block.misses(tolerance_, i, block.actual[i]) : block.z[i] > limit) ? 1 : 0;
    wrong += count - std::ranges::count(is_wrong, 0);
    sizes[tile].add(block);
    add_tolerances(block);
    draw(picture.in_noise, block.indices, block.z);
    // An unspecified value has a z of 0, and is no part of the histogram.
    picture.in_noise.histogram.front() -= std::ranges::count(block.expected.error_bound, INFINITY);
    if (picture.in_tolerance) draw_shares(block, is_wrong);
    // Those that are nearly wrong show whether the wrong ones are only the tip of a wider fault.
    add_to_box(block.indices, [&](size_t i) {
      return is_wrong[i] != 0 || (!replaced_ && 2 * block.z[i] > limit);
    });
    for (size_t i = 0; i < count; ++i) {
      if (block.z[i] >= worst.lowest_kept() && (is_wrong[i] != 0 || (!replaced_ && block.z[i] > 0)))
        worst.add(block.element(i));
    }
    for (size_t i = 0; i < count && !roundings.empty(); ++i) {
      if (is_wrong[i] == 0) continue;
      std::erase_if(roundings, [&](Slip::Kind rounding) {
        return block.unrounded.empty() ||
               !follows_from(rounding, block.actual[i], block.unrounded[i], block.dtype);
      });
    }
  }

  Shape shape;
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

 private:
  void add_tolerances(const ScoredBlock& block) {
    const Expected& expected = block.expected;
    const auto error = [&](size_t i) -> double {
      const double size = std::abs(block.actual[i] - expected.value[i]);
      const double if_not_finite = block.z[i] > z_limit ? INFINITY : 0;
      return expected.error_bound[i] == INFINITY ? 0 : finite(size) ? size : if_not_finite;
    };
    absolute = std::max(absolute, max_over(block.z.size(), error));
    relative = std::max(relative, max_over(block.z.size(), [&](size_t i) {
                          return error(i) / std::abs(expected.value[i]);
                        }));
    if (absolute == INFINITY) relative = INFINITY;
  }

  void draw(ErrorPicture::Errors& picture_of, const Indices& indices,
            const std::vector<double>& errors) const {
    for_each_run_in_a_row(indices, columns_, [&](size_t first, size_t end) {
      auto& line = picture_of.map[indices[first] / columns_ * std::ssize(picture_of.map) / rows_];
      while (first < end) {
        const int64_t column = indices[first] % columns_;
        const int64_t cell = column * std::ssize(line) / columns_;
        const size_t count = std::min<size_t>(
            end - first, divide_up((cell + 1) * columns_, std::ssize(line)) - column);
        line[cell] = std::max(line[cell],
                              max_over(count, [at = &errors[first]](size_t i) { return at[i]; }));
        first += count;
      }
    });
    int64_t below = 0;
    for (size_t bucket = 0; bucket < picture_of.histogram.size(); ++bucket) {
      const auto& ends = ErrorPicture::bucket_ends;
      const double end = bucket < ends.size() ? ends[bucket] : INFINITY;
      const int64_t within =
          count_where(errors.size(), [end, at = errors.data()](size_t i) { return at[i] <= end; });
      picture_of.histogram[bucket] += within - std::exchange(below, within);
    }
  }

  void draw_shares(const ScoredBlock& block, const std::vector<uint8_t>& is_wrong) {
    std::vector<double> shares(is_wrong.size());
    for (size_t i = 0; i < shares.size(); ++i)
      shares[i] = share_of(tolerance_, block.element(i), block.dtype, is_wrong[i] != 0);
    draw(*picture.in_tolerance, block.indices, shares);
  }

  template <class Test>
  void add_to_box(const Indices& indices, Test is_inside) {
    for_each_run_in_a_row(indices, columns_, [&](size_t first, size_t end) {
      while (first < end && !is_inside(first)) ++first;
      while (first < end && !is_inside(end - 1)) --end;
      if (first == end) return;
      for (const int64_t index : {indices[first], indices[end - 1]}) {
        const auto at = coordinates(index, shape);
        for (size_t axis = 0; axis < shape.size(); ++axis) {
          lowest[axis] = std::min(lowest[axis], at[axis]);
          highest[axis] = std::max(highest[axis], at[axis]);
        }
      }
    });
  }

  const Tolerance& tolerance_;
  bool replaced_;
  int64_t columns_;
  int64_t rows_;
};

Evidence gather_evidence(const Reference& reference, const Tensor& output,
                         const Tolerance& tolerance) {
  Evidence evidence(output, tolerance);
  std::mutex mutex;
  Activity locating("finding the wrong values in tiles", reference.tile_count);
  parallel_for(reference.tile_count, [&](int64_t tile) {
    reference.evaluate(tile, [&](const Indices& indices, const Noisy& values) {
      const ScoredBlock block(output, indices, values);
      const std::scoped_lock lock(mutex);
      evidence.add(block, tile);
    });
    locating.count_step();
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

Finding finding_of(Check check, const std::string& name, Assessment assessment, Explain explain,
                   const std::function<Diagnosis()>& diagnosis) {
  if (assessment.verdict == Verdict::fail && explain != Explain::no) {
    try {
      const Activity explaining("explaining the failure");
      assessment.diagnosis = diagnosis();
      assessment.diagnosis->picture.output = name;
    } catch (const std::bad_alloc&) {
      assessment.diagnosis.reset();
    }
  }
  return {check, assessment.verdict, name, std::move(assessment)};
}

}  // namespace ulpgate
