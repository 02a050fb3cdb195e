#include "judge/residual.h"

#include <algorithm>
#include <unordered_map>

namespace ulpgate {
namespace {

// A change of the right size puts one wrong value right, and no other wrong, about once in four.
constexpr double least_evidence_of_a_value = 1.5;

bool has_weight(const Point& point) { return point.is_finite() && point.variance() > 0; }

double reach_of(const Point& point) { return point.deviation + point.error_bound; }

double evidence_of(const Point& own, const Point& trial) {
  if (!own.is_off() || trial.is_off()) return 0;
  if (!own.is_finite()) return trial.error_bound < INFINITY ? least_evidence_of_a_value : 0;
  // A wider limit explains nothing.
  if (reach_of(trial) > std::max(1.25 * reach_of(own), std::abs(own.error) / 8)) return 0;
  const double left = std::max(std::abs(trial.error), reach_of(trial) + trial.half_gap);
  return std::max(least_evidence_of_a_value, std::log(std::abs(own.error) / left));
}

template <class GroupOf>
Trend trend_of(const Residual& residual, Trend::On regressor, GroupOf group_of) {
  struct Sums {
    double products = 0;
    double squares = 0;
  };
  std::unordered_map<int64_t, Sums> groups;
  Trend trend;
  for (const Point& point : residual) {
    if (!has_weight(point)) continue;
    const double unit = std::sqrt(point.variance());
    const double x = regressor == Trend::On::answer ? point.answer / unit
                     : regressor == Trend::On::sign ? std::copysign(1, point.answer)
                                                    : 1;
    Sums& sums = groups[group_of(point.index)];
    sums.products += x * point.error / unit;
    sums.squares += square(x);
    trend.total += square(point.error / unit);
    ++trend.count;
  }
  double squares = 0;
  for (const auto& [group, sums] : groups) {
    if (sums.squares == 0) continue;
    trend.explained += square(sums.products) / sums.squares;
    trend.coefficient = sums.products / sums.squares;
    squares += square(trend.coefficient);
    ++trend.groups;
  }
  if (trend.groups > 1) trend.coefficient = std::sqrt(squares / static_cast<double>(trend.groups));
  return trend;
}

}  // namespace

void append(Residual& residual, const ScoredBlock& block) {
  const Expected& expected = block.expected;
  for (size_t i = 0; i < block.z.size(); ++i) {
    const double actual = block.actual[i];
    const double answer = expected.value[i];
    residual.push_back({block.indices[i], actual, answer,
                        actual - answer - (expected.low.empty() ? 0 : expected.low[i]),
                        expected.deviation[i], expected.error_bound[i],
                        half_gap(actual, answer, format_of(block.dtype)), block.z[i]});
  }
}

int64_t count_off(const Residual& residual) {
  return std::ranges::count_if(residual, &Point::is_off);
}

double squares_of(const Residual& residual, const Residual& unit) {
  if (residual.size() != unit.size()) return INFINITY;
  double squares = 0;
  for (size_t i = 0; i < unit.size(); ++i) {
    if (!has_weight(unit[i])) continue;
    const double error = residual[i].is_finite() ? residual[i].error : unit[i].error;
    squares += square(error) / unit[i].variance();
  }
  return squares;
}

Fit fit_of(const Residual& own, const Residual& trial) {
  Fit fit = {count_off(own), count_off(trial)};
  for (size_t i = 0; i < own.size() && own.size() == trial.size(); ++i)
    fit.evidence += evidence_of(own[i], trial[i]);
  return fit;
}

double size_beside(const Residual& own, const Residual& wider) {
  double used = 0;
  double added = 0;
  for (size_t i = 0; i < own.size() && own.size() == wider.size(); ++i) {
    if (!has_weight(wider[i]) || !own[i].is_finite()) continue;
    const double variance = wider[i].variance() + square(wider[i].error_bound) / 3;
    // Correct kernels use only a part of their own noise, so that is not taken off.
    used += (square(own[i].error) - square(own[i].half_gap) / 3) / variance;
    added += (variance - own[i].variance()) / variance;
  }
  return added > 0 ? used / added : INFINITY;
}

bool follows_the_answers(const Residual& own, const Residual& wider, double size) {
  const auto counts = [&](size_t i) {
    return has_weight(own[i]) && has_weight(wider[i]) && own[i].answer != 0;
  };
  double count = 0;
  double relative = 0;
  for (size_t i = 0; i < own.size(); ++i) {
    if (!counts(i)) continue;
    count += 1;
    relative += (square(own[i].error) - square(own[i].half_gap) / 3) / square(own[i].answer);
  }
  // Twice the logarithm of the ratio of two normal likelihoods.
  double advantage = 0;
  for (size_t i = 0; i < own.size(); ++i) {
    if (!counts(i)) continue;
    const auto misfit = [&](double added) {
      const double variance = own[i].variance() + std::max(added, 0.0);
      return std::log(variance) + square(own[i].error) / variance;
    };
    advantage += misfit(size * (wider[i].variance() - own[i].variance())) -
                 misfit(relative / count * square(own[i].answer));
  }
  return advantage > 4 + count / 20;
}

bool Trend::stands_out(double share) const {
  if (count < 2 * groups + 2) return false;
  const double noise = (total - explained) / static_cast<double>(count - groups);
  const auto freedom = static_cast<double>(groups);
  // A chi-square exceeds the first about once in 20,000, whatever its degrees of freedom.
  return explained > noise * (freedom + 4 * std::sqrt(2 * freedom) + 10) &&
         explained - noise * freedom > share * total;
}

Trend overall_trend(const Residual& residual, Trend::On regressor) {
  return trend_of(residual, regressor, [](int64_t) { return 0; });
}

std::vector<Trend> trends_by_row(const Residual& residual, const Shape& shape,
                                 Trend::On regressor) {
  std::vector<Trend> trends;
  const Strides strides = dense_strides(shape);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    const auto place = [&](int64_t index) { return index / strides[axis] % shape[axis]; };
    trends.push_back(trend_of(residual, regressor,
                              [&](int64_t index) { return index - place(index) * strides[axis]; }));
    if (shape.size() > 2) trends.push_back(trend_of(residual, regressor, place));
  }
  return trends;
}

}  // namespace ulpgate
