// An output's elements against their reference values.
#pragma once

#include <vector>

#include "judge/assessment.h"
#include "noise/noisy.h"
#include "tensor/tensor.h"

namespace ulpgate {

// No element may be further from its reference, in units of the expected noise.
constexpr double z_limit = 10;

// From `actual` to halfway to its neighbour toward `expected`.
double half_gap(double actual, double expected, FloatFormat format);

// The limit of the rms over `count` independent errors.
double rms_limit(int64_t count);

// Each error beyond the output's own rounding and the error bound, over the expected deviation.
std::vector<double> z_scores(const std::vector<double>& actual, const Expected& expected,
                             DType dtype);

// The few elements with the highest z, highest first.
class WorstElements {
 public:
  void add(const Element& element);
  const std::vector<Element>& elements() const { return elements_; }

 private:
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
