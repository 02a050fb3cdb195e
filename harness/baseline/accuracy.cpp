#include "baseline/accuracy.h"

#include <algorithm>

#include "cases/instance.h"

namespace ulpgate {
namespace {

constexpr double regressed_factor = 2;
// Below this rms, a doubling is of no consequence.
constexpr double smallest_regressed_error = 0.1;
// Errors count only beyond the output's own rounding, which hides about this much. So a very small
// rms is further from its usual size than the F test allows for.
constexpr double hidden_error = 0.05;
// Normal quantiles: chance passes the first once in a million times, and the second once in 40.
constexpr double loss_quantile = 4.75;
constexpr double gain_quantile = 2;

// The ratio of two rms that chance reaches at this quantile. sqrt(n) sinh(log ratio) is Student's t
// with n degrees of freedom, and Wallace's approximation gives that t's quantile.
double ratio_by_chance(int64_t independent, double quantile) {
  const auto n = static_cast<double>(std::max<int64_t>(independent, 1));
  return std::exp(std::acosh(std::exp(quantile * quantile / (2 * n - 1))));
}

}  // namespace

bool AccuracyChange::has_doubled() const {
  return now > smallest_regressed_error && now > regressed_factor * best;
}

bool AccuracyChange::is_loss() const {
  return has_doubled() &&
         now > ratio_by_chance(independent, loss_quantile) * std::hypot(best, hidden_error);
}

bool AccuracyChange::needs_pool() const {
  return ratio_by_chance(independent, loss_quantile) > regressed_factor;
}

std::map<std::string, double> best_errors(const BaselineLine& line) {
  std::map<std::string, double> best = line.best;
  for (const auto& [output, error] : line.record.errors) best.emplace(output, error.rms);
  if (line.record.error) best.emplace("", line.record.error->rms);
  return best;
}

AccuracyChanges accuracy_changes(const BaselineLine& before, const Record& now) {
  const Record& stored = before.record;
  // Errors from another version of the judge, or on other tensor cores, are in another unit.
  if (!now.error || stored.judge != now.judge ||
      stored.arithmetic.tensor_cores != now.arithmetic.tensor_cores)
    return {};
  const std::map<std::string, double> best =
      stored.output_digest == now.output_digest && !before.best.empty()
          ? best_errors({before.verdict, stored})
          : best_errors(before);
  AccuracyChanges changes;
  const auto add = [&](const std::string& output, const ErrorStats& error) {
    if (best.contains(output))
      changes.push_back({output, best.at(output), error.rms, error.independent});
  };
  for (const auto& [output, error] : now.errors) add(output, error);
  if (changes.empty()) add("", *now.error);
  return changes;
}

Words less_accurate_outputs(const BaselineLine& before, const Record& now) {
  Words outputs;
  for (const AccuracyChange& change : accuracy_changes(before, now)) {
    if (change.is_loss()) outputs.push_back(change.output);
  }
  return outputs;
}

bool forgets_best(const BaselineLine& before, const BaselineLine& now) {
  const bool same_bits = before.record.output_digest == now.record.output_digest;
  const std::map<std::string, double> kept = best_errors(now);
  return std::ranges::any_of(accuracy_changes(before, now.record), [&](const AccuracyChange& it) {
    // A pool that gains moves all its bests, some of them upwards.
    return (same_bits || !it.needs_pool()) && before.best.contains(it.output) &&
           kept.at(it.output) > before.best.at(it.output);
  });
}

void Pools::add(const std::string& id, const AccuracyChanges& changes) {
  for (const AccuracyChange& change : changes) {
    Pool& pool = pools_[{name_and_type_in(id), change.output}];
    const auto weight = static_cast<double>(change.independent);
    pool.best_squares += weight * change.best * change.best;
    pool.now_squares += weight * change.now * change.now;
    pool.weight += weight;
    int64_t& counted = pool.by_seed[seed_in(id)];
    const int64_t more = std::max<int64_t>(change.independent - counted, 0);
    counted += more;
    pool.independent += more;
  }
}

AccuracyChange Pools::pooled(const std::string& id, const AccuracyChange& own) const {
  const auto found = pools_.find({name_and_type_in(id), own.output});
  if (found == pools_.end() || found->second.weight == 0) return own;
  const Pool& pool = found->second;
  return {own.output, std::sqrt(pool.best_squares / pool.weight),
          std::sqrt(pool.now_squares / pool.weight), pool.independent};
}

Words Pools::losses(const std::string& id, const AccuracyChanges& changes) const {
  Words outputs;
  for (const AccuracyChange& change : changes) {
    if (change.now > regressed_factor * change.best && pooled(id, change).is_loss())
      outputs.push_back(change.output);
  }
  return outputs;
}

bool Pools::is_gain(const std::string& id, const AccuracyChange& change) const {
  const AccuracyChange whole = change.needs_pool() ? pooled(id, change) : change;
  const double factor = whole.needs_pool() ? ratio_by_chance(whole.independent, gain_quantile) : 1;
  return whole.now * factor <= whole.best;
}

}  // namespace ulpgate
