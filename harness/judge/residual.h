// Some of an output's errors, and what statistics can tell of them.
#pragma once

#include "judge/score.h"

namespace ulpgate {

// A correct kernel's values are hardly ever further out than this.
constexpr double z_of_rounding = 4;

struct Point {
  int64_t index;
  double actual;
  double answer;
  double error;
  double deviation;
  double error_bound;
  double half_gap;
  double z;

  bool is_off() const { return z > z_of_rounding; }
  bool is_finite() const { return std::isfinite(error + error_bound); }
  // Of a correct kernel's error, with the output's own rounding.
  double variance() const { return square(deviation) + square(half_gap) / 3; }
};

using Residual = std::vector<Point>;

void append(Residual& residual, const ScoredBlock& block);
int64_t count_off(const Residual& residual);
// The sum of the squared errors, each over the variance that it has in `unit`.
double squares_of(const Residual& residual, const Residual& unit);

// How well another reference gives the same values.
struct Fit {
  int64_t off = 0;
  int64_t still_off = 0;  // the newly wrong among them
  // Minus the logarithm of the chance that an unrelated change would do as well.
  double evidence = 0;

  // A tenth may be left, as a value beside a boundary is rounded either way.
  bool reproduces(double needed) const { return 10 * still_off <= off && evidence >= needed; }
};

Fit fit_of(const Residual& own, const Residual& trial);

// The share of the variance that `wider` adds which the errors use: 0 for a correct kernel's.
double size_beside(const Residual& own, const Residual& wider);

// Whether errors in proportion to the answers are clearly likelier than that share of `wider`'s.
bool follows_the_answers(const Residual& own, const Residual& wider, double size);

// A least-squares fit of the errors with one coefficient for each group of values.
struct Trend {
  enum class On { answer, sign, constant };

  double coefficient = 0;  // the only one, or their rms
  double explained = 0;    // of `total`
  double total = 0;        // the squared errors, each over its variance
  int64_t groups = 0;
  int64_t count = 0;

  // Whether chance cannot explain so much, and it is at least this share of the total.
  bool stands_out(double share) const;
};

Trend overall_trend(const Residual& residual, Trend::On regressor);
// For the rows along each axis, and the slices across it.
std::vector<Trend> trends_by_row(const Residual& residual, const Shape& shape, Trend::On regressor);

}  // namespace ulpgate
