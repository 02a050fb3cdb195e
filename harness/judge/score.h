// An output's elements against their reference values.
#pragma once

#include <bit>
#include <vector>

#include "judge/assessment.h"
#include "noise/noisy.h"
#include "tensor/tensor.h"

namespace ulpgate {

// No element may be further from its reference, in units of the expected noise.
constexpr double z_limit = 10;

// From `actual` to halfway to its neighbour toward `expected`.
inline double half_gap(double actual, double expected, FloatFormat format) {
  // Just below a power of two, the gaps are those of the binade beneath.
  const bool inward = (actual > 0 ? actual - expected : expected - actual) > 0;
  const double size = std::abs(actual) * (inward ? 1 - 0x1p-53 : 1);
  const auto binade = std::bit_cast<double>(std::bit_cast<uint64_t>(size) & 0x7ff0000000000000);
  return (binade > format.smallest_normal ? binade : format.smallest_normal) *
         format.unit_roundoff();
}

// The limit of the rms over `count` independent errors.
double rms_limit(int64_t count);

// Each error beyond the output's own rounding and the error bound, over the expected deviation.
std::vector<double> z_scores(const std::vector<double>& actual, const Expected& expected,
                             DType dtype);

// The few elements with the highest z, highest first.
class WorstElements {
 public:
  void add(const Element& element);
  // No element with a lower z would be kept.
  double lowest_kept() const { return elements_.size() < most ? 0 : elements_.back().z; }
  const std::vector<Element>& elements() const { return elements_; }

 private:
  static constexpr size_t most = 8;

  std::vector<Element> elements_;
};

struct ScoredBlock {
  ScoredBlock(const Tensor& output, const Indices& positions, const Noisy& reference);

  Element element(size_t i) const { return {indices[i], actual[i], expected.value[i], z[i]}; }
  // Whether `value` in place of element i would be beyond a tolerance that replaces the budget.
  bool misses(const Tolerance& tolerance, size_t i, double value) const;

  DType dtype;
  const Indices& indices;
  std::vector<double> actual;
  Expected expected;
  // Of a coarse output: the values before fit_to_type, and its count.
  std::vector<double> unrounded;
  int64_t saturated = 0;
  std::vector<double> z;
};

}  // namespace ulpgate
