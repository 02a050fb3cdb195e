#include "judge/patterns.h"

#include <algorithm>

namespace ulpgate {
namespace {

using On = Trend::On;

constexpr int64_t fewest_of_one_sign = 12;
constexpr size_t fewest_random = 16;
// Chance gives so many bits of zeros once in 8,192 times.
constexpr int telling_bits = 13;

std::optional<DType> narrower_type(const Residual& residual, DType dtype) {
  for (const DType narrow : {DType::bf16, DType::f16, DType::f32}) {
    const auto fits = [&](double value) {
      return std::isnan(value) || round_to(narrow, value) == value;
    };
    const int64_t telling = std::ranges::count_if(residual, [&](const Point& point) {
      return point.is_off() && point.actual != 0 && point.is_finite() &&
             !fits(round_to(dtype, point.answer));
    });
    if (is_plain_float(dtype) &&
        telling * (info_of(dtype).digits - info_of(narrow).digits) >= telling_bits &&
        std::ranges::all_of(residual, fits, &Point::actual))
      return narrow;
  }
  return std::nullopt;
}

// Each value has a variance of 1 by rounding alone.
bool accounts_for_all(const Trend& trend) {
  const double rounding = std::min(static_cast<double>(trend.count), trend.total - trend.explained);
  return trend.count >= 8 && trend.stands_out(0) &&
         trend.explained >= 0.95 * (trend.total - rounding);
}

std::optional<Pattern> proportion_of(const Residual& residual, const Shape& shape) {
  // A few wrong values can be fitted too.
  if (!std::ranges::all_of(residual, &Point::is_finite) ||
      4 * count_off(residual) < std::ssize(residual))
    return std::nullopt;
  if (const Trend all = overall_trend(residual, On::answer); accounts_for_all(all))
    return Pattern{Pattern::Kind::proportional, all.coefficient};
  for (const Trend& rows : trends_by_row(residual, shape, On::answer)) {
    if (rows.count >= 4 * rows.groups && accounts_for_all(rows))
      return Pattern{Pattern::Kind::proportional_by_row, rows.coefficient};
  }
  return std::nullopt;
}

std::optional<Pattern> sign_of(const Residual& residual) {
  int64_t off = 0;
  std::map<Pattern::Kind, int64_t> counts;
  for (const Point& point : residual) {
    if (!point.is_off() || !point.is_finite()) continue;
    ++off;
    ++counts[point.error > 0 ? Pattern::Kind::too_high : Pattern::Kind::too_low];
    ++counts[std::abs(point.actual) < std::abs(point.answer) ? Pattern::Kind::toward_zero
                                                             : Pattern::Kind::away_from_zero];
  }
  for (const auto& [kind, count] : counts) {
    if (count == off && off >= fewest_of_one_sign) return Pattern{kind};
  }
  return std::nullopt;
}

// So many normal errors would give as steady an rms.
double effective_count(const Residual& residual) {
  double squares = 0;
  double fourth_powers = 0;
  for (const Point& point : residual) {
    if (!point.is_finite() || point.variance() == 0) continue;
    squares += square(point.error) / point.variance();
    fourth_powers += square(square(point.error) / point.variance());
  }
  return 3 * square(squares) / fourth_powers;
}

}  // namespace

std::optional<Pattern> pattern_of(const Residual& residual, const Tensor& output) {
  if (const auto narrow = narrower_type(residual, output.dtype()))
    return Pattern{.kind = Pattern::Kind::fits_narrower_type, .dtype = *narrow};
  const std::optional<Pattern> proportion = proportion_of(residual, output.shape());
  return proportion ? proportion : sign_of(residual);
}

bool is_rounded_to(DType narrow, const Residual& residual) {
  return std::ranges::all_of(residual, [&](const Point& point) {
    return !point.is_off() || point.actual == round_to(narrow, point.answer) ||
           std::abs(point.error) <= half_gap(point.actual, point.answer, format_of(narrow)) +
                                        z_limit * point.deviation + point.error_bound;
  });
}

bool is_rounded_twice(DType first, DType dtype, const Residual& residual) {
  Fit fit = {count_off(residual)};
  for (const Point& point : residual) {
    const double twice = round_to(dtype, round_to(first, point.answer));
    const bool matters = point.is_off() || twice != round_to(dtype, point.answer);
    if (matters && point.is_finite() && point.actual != twice) ++fit.still_off;
  }
  return fit.off >= 2 &&
         std::ranges::all_of(residual, [](const Point& point) { return point.z < INFINITY; }) &&
         fit.reproduces(0);
}

bool is_spread(const Residual& residual) {
  return 4 * effective_count(residual) >= static_cast<double>(residual.size());
}

bool is_unbiased(const Residual& residual, const Shape& shape) {
  if (residual.size() < fewest_random) return false;
  for (const On regressor : {On::answer, On::sign, On::constant}) {
    if (overall_trend(residual, regressor).stands_out(0.02)) return false;
    for (const Trend& rows : trends_by_row(residual, shape, regressor)) {
      if (rows.stands_out(0.25)) return false;
    }
  }
  return true;
}

}  // namespace ulpgate
