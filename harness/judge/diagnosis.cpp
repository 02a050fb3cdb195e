#include "judge/diagnosis.h"

#include <fmt/format.h>

#include <algorithm>
#include <mutex>

#include "support/parallel.h"

namespace ulpgate {
namespace {

constexpr size_t worst_shown = 3;

// What a walk over every element finds. Nothing in it depends on the order of the walk.
struct Evidence {
  explicit Evidence(const Tensor& output)
      : shape(output.shape()),
        columns(shape.empty() ? 1 : shape.back()),
        rows(output.count() / columns),
        lowest(shape),
        highest(shape.size()) {
    picture.map.assign(std::min(rows, ErrorPicture::largest_side),
                       std::vector<double>(std::min(columns, ErrorPicture::largest_side)));
    picture.histogram.resize(ErrorPicture::bucket_ends.size() + 1);
  }

  void add(const Element& element) {
    auto& line = picture.map[element.index / columns * std::ssize(picture.map) / rows];
    double& cell = line[element.index % columns * std::ssize(line) / columns];
    cell = std::max(cell, element.z);
    const auto& ends = ErrorPicture::bucket_ends;
    ++picture.histogram[std::ranges::lower_bound(ends, element.z) - ends.begin()];
    const double error = std::abs(element.actual - element.expected);
    if (std::isfinite(error)) {
      absolute = std::max(absolute, error);
      if (error > 0) relative = std::max(relative, error / std::abs(element.expected));
    } else if (element.z > z_limit) {
      absolute = relative = INFINITY;
    }
  }

  void add_wrong(const Element& element) {
    ++wrong;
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
  // The box around the wrong elements.
  std::vector<int64_t> lowest;
  std::vector<int64_t> highest;
  WorstElements worst;
  double absolute = 0;
  double relative = 0;
  ErrorPicture picture;
};

Evidence gather_evidence(const Reference& reference, const Tensor& output,
                         const Tolerance& tolerance) {
  const bool replaced = tolerance.kind != Tolerance::Kind::budget;
  Evidence evidence(output);
  std::mutex mutex;
  parallel_for(reference.tile_count, [&](int64_t tile) {
    reference.evaluate(tile, [&](const Indices& indices, const Noisy& values) {
      const ScoredBlock block(output, indices, values);
      const std::scoped_lock lock(mutex);
      for (size_t i = 0; i < indices.size(); ++i) {
        const bool wrong = replaced ? block.misses(tolerance, i, block.actual[i])
                                    : block.z[i] > z_limit * tolerance.scale;
        if (block.expected.error_bound[i] != INFINITY) evidence.add(block.element(i));
        if (wrong) evidence.add_wrong(block.element(i));
        if (wrong || (!replaced && block.z[i] > 0)) evidence.worst.add(block.element(i));
      }
    });
  });
  return evidence;
}

std::string times(double z) {
  return z >= 1000 && z < 1e9 ? with_commas(std::llround(z)) : fmt::format("{:.3g}", z);
}

std::string headline(const Evidence& evidence, const Tolerance& tolerance,
                     const Assessment& assessment) {
  const ErrorStats& error = assessment.error;
  if (evidence.wrong == 0) {
    return fmt::format(
        "no single value is far out, but the rms error is {} times the expected noise",
        times(error.rms));
  }
  const std::string limit = tolerance == Tolerance()
                                ? "the rounding budget"
                                : fmt::format("the tolerance ({})", describe(tolerance));
  return fmt::format("{} of {} {} outside {}", with_commas(evidence.wrong),
                     counted(error.values, "value"), evidence.wrong == 1 ? "is" : "are", limit);
}

std::string describe_element(const std::string& name, const Element& element,
                             const Tensor& output) {
  const DType dtype = output.dtype();
  const std::string size = std::isfinite(element.z)
                               ? fmt::format(" ({} times the expected noise)", times(element.z))
                               : "";
  return fmt::format(
      "{}{} = {}, expected {}{}", name, format_list(coordinates(element.index, output.shape())),
      format_value(dtype, element.actual), format_value(dtype, element.expected), size);
}

std::string describe_range(const Shape& shape, size_t axis, int64_t low, int64_t high) {
  const size_t from_end = shape.size() - 1 - axis;
  const std::string noun = shape.size() == 1 ? "value"
                           : from_end == 0   ? "column"
                           : from_end == 1   ? "row"
                           : axis == 0       ? "batch"
                                             : fmt::format("axis-{} position", axis);
  const std::string nouns = noun + (noun == "batch" ? "es" : "s");
  if (high == shape[axis] - 1 && from_end < 2) {
    return low == high ? "the last " + noun : fmt::format("the last {} {}", high - low + 1, nouns);
  }
  return low == high ? fmt::format("{} {}", noun, low)
                     : fmt::format("{} {} to {}", nouns, low, high);
}

std::string place(const Evidence& evidence) {
  Words ranges;
  for (size_t axis = 0; axis < evidence.shape.size() && evidence.wrong > 1; ++axis) {
    const int64_t low = evidence.lowest[axis];
    const int64_t high = evidence.highest[axis];
    const double share =
        static_cast<double>(high - low + 1) / static_cast<double>(evidence.shape[axis]);
    // Leave out what scattered errors would do by chance.
    if (std::pow(share, evidence.wrong - 1) < 0.01) {
      ranges.push_back(describe_range(evidence.shape, axis, low, high));
    }
  }
  return ranges.empty() ? "" : "only " + join(ranges, ", ");
}

std::string precision(const Assessment& assessment) {
  if (!assessment.errors_are_small || assessment.within_budget || !(assessment.error.rms > 1.5) ||
      !std::isfinite(assessment.error.rms)) {
    return "";
  }
  return fmt::format("about {} of precision lost",
                     counted(std::llround(std::log2(assessment.error.rms)), "bit"));
}

// Two digits, rounded up.
std::string at_least(double value) {
  const double unit = std::pow(10, std::floor(std::log10(value)) - 1);
  return fmt::format("{:.2g}", value > 0 ? (std::floor(value / unit) + 1) * unit : 0);
}

std::string passing_tolerance(const Evidence& evidence) {
  if (!std::isfinite(evidence.absolute)) return "";
  return fmt::format(
      "the smallest tolerance that passes is atol {}{}", at_least(evidence.absolute),
      std::isfinite(evidence.relative) ? ", or rtol " + at_least(evidence.relative) : "");
}

}  // namespace

Diagnosis diagnose(const std::string& name, const Reference& reference, const Tensor& output,
                   const Tolerance& tolerance, const Assessment& assessment) {
  Evidence evidence = gather_evidence(reference, output, tolerance);
  const size_t shown = std::clamp<size_t>(evidence.wrong, 1, worst_shown);
  Words worst;
  for (const Element& element : evidence.worst.elements()) {
    if (worst.size() < shown) worst.push_back(describe_element(name, element, output));
  }
  evidence.picture.output = name;
  return {headline(evidence, tolerance, assessment),
          worst,
          place(evidence),
          precision(assessment),
          passing_tolerance(evidence),
          std::isfinite(assessment.error.max) && !assessment.errors_are_small &&
              !assessment.within_budget,
          evidence.picture};
}

}  // namespace ulpgate
