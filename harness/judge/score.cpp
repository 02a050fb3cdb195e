#include "judge/score.h"

#include <algorithm>
#include <cmath>

#include "judge/coarse.h"
#include "support/loops.h"

namespace ulpgate {
namespace {

double z_of(double error, double error_bound, double deviation) {
  return error > error_bound ? (error - error_bound) / deviation : 0;
}

double z_beyond_range(double actual, double expected, double error_bound, double deviation,
                      DType dtype) {
  const FloatFormat format = format_of(dtype);
  if (error_bound == INFINITY || actual == expected || (std::isnan(actual) && std::isnan(expected)))
    return 0;
  if (!std::isinf(actual) || !std::isfinite(expected) || (actual < 0) != (expected < 0) ||
      info_of(dtype).overflow != TypeInfo::Overflow::infinity) {
    return INFINITY;
  }
  // An infinity stands for everything that rounds to it.
  const double shortfall =
      format.largest - std::abs(expected) + half_gap(format.largest, 0, format);
  return z_of(shortfall, error_bound, deviation);
}

}  // namespace

double rms_limit(int64_t count) {
  return 1.5 + 4 / std::sqrt(static_cast<double>(std::max<int64_t>(count, 1)));
}

std::vector<double> z_scores(const std::vector<double>& actual, const Expected& expected,
                             DType dtype) {
  const FloatFormat format = format_of(dtype);
  const std::vector<double>& value = expected.value;
  std::vector<double> z = actual;
  for_each_index(z.size(), [&](size_t i) { z[i] -= value[i]; });
  const int64_t beyond_range = count_where(z.size(), [&](size_t i) { return is_not_finite(z[i]); });
  for (size_t i = 0; i < expected.low.size(); ++i) z[i] -= expected.low[i];
  for_each_index(z.size(), [&, format](size_t i) {
    const double error = std::abs(z[i]) - half_gap(actual[i], value[i], format);
    z[i] = z_of(error, expected.error_bound[i], expected.deviation[i]);
  });
  for (size_t i = 0; i < z.size() && beyond_range > 0; ++i) {
    if (std::isfinite(actual[i] - value[i])) continue;
    z[i] =
        z_beyond_range(actual[i], value[i], expected.error_bound[i], expected.deviation[i], dtype);
  }
  return z;
}

void WorstElements::add(const Element& element) {
  const auto worse = [](const Element& a, const Element& b) {
    return a.z != b.z ? a.z > b.z : a.index < b.index;
  };
  if (elements_.size() == most && !worse(element, elements_.back())) return;
  elements_.insert(std::upper_bound(elements_.begin(), elements_.end(), element, worse), element);
  if (elements_.size() > most) elements_.pop_back();
}

ScoredBlock::ScoredBlock(const Tensor& output, const Indices& positions, const Noisy& reference)
    : dtype(output.dtype()),
      indices(positions),
      actual(output.gather(positions)),
      expected(reference.expected()) {
  if (!is_plain_float(dtype)) {
    unrounded = expected.value;
    saturated = fit_to_type(expected, actual, dtype);
  }
  z = z_scores(actual, expected, dtype);
}

bool ScoredBlock::misses(const Tolerance& tolerance, size_t i, double value) const {
  return expected.error_bound[i] != INFINITY && !tolerance.accepts(value, expected.value[i], dtype);
}

}  // namespace ulpgate
