// What the first pass over an output adds up, block by block.
#pragma once

#include <map>

#include "judge/score.h"
#include "judge/truncation.h"

namespace ulpgate {

// Of some z scores.
struct Spread {
  int64_t count = 0;
  double max = 0;
  double squares = 0;
  double fourth_powers = 0;

  void add(const std::vector<double>& scores);
  void merge(const Spread& other);
  // So many normal errors would give as steady an rms. It is fewer than the values where most are
  // within the output's own rounding, and so count as 0.
  int64_t effective_count() const;
  double rms(int64_t values) const;
};

// Counts the values whose limit says nothing, as it is wider than the largest answer. That answer
// is known only at the end, so wide limits are kept by their exponent.
struct WideLimits {
  double largest_answer = 0;
  std::map<int, int64_t> by_exponent;

  void add(const Expected& expected, const Tolerance& tolerance);
  void merge(const WideLimits& other);
  int64_t count(DType dtype) const;
};

// The range of a coarse output's answers before they are rounded.
struct Answers {
  double lowest = INFINITY;
  double highest = -INFINITY;
  int64_t saturated = 0;

  void add(const ScoredBlock& block);
  void merge(const Answers& other);
  // A kernel that computes nothing could then pass. A test of saturation alone means to.
  std::optional<double> only_value(DType dtype) const;
};

struct ErrorTally {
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

  void add(const ScoredBlock& block, const Tolerance& tolerance);
  void merge(const ErrorTally& other);
  double drift() const { return sizes > 0 ? bounds / sizes : 0; }
};

}  // namespace ulpgate
