// Which instances a case has.
#include "cases/instance.h"

#include <algorithm>
#include <set>

#include "cases/sweep.h"
#include "support/error.h"

namespace ulpgate {
namespace {

using List = std::optional<std::vector<int64_t>>;

std::vector<std::optional<int64_t>> as_batches(const std::vector<int64_t>& sizes) {
  if (sizes.empty()) return {std::nullopt};
  return {sizes.begin(), sizes.end()};
}

std::vector<int64_t> named_anywhere(const Case& source, List Settings::*list) {
  std::set<int64_t> numbers;
  const auto add = [&](const Settings& settings) {
    if (settings.*list) numbers.insert((settings.*list)->begin(), (settings.*list)->end());
  };
  add(source.settings);
  for (const Rule& rule : source.rules) add(rule.settings);
  return {numbers.begin(), numbers.end()};
}

void apply(Resolved& resolved, const Settings& settings, const std::string& reason) {
  if (settings.tolerance) resolved.tolerance = *settings.tolerance;
  if (settings.arithmetic) resolved.arithmetic = *settings.arithmetic;
  if (settings.skip) resolved.skip_reason = *settings.skip ? std::optional(reason) : std::nullopt;
  if (settings.expect) {
    resolved.expect = *settings.expect;
    resolved.expect_reason = reason;
  }
}

}  // namespace

bool applies(const Rule& rule, const Case& source, const Platform& platform, DType dtype) {
  return rule.when.matches(platform, dtype) && matches_sweep(rule, source.sweep);
}

std::vector<Instance> instances_on(const Case& source, const Platform& platform) {
  std::vector<Instance> instances;
  for (const DType dtype : source.dtypes) {
    const auto resolved = std::make_shared<Resolved>();
    apply(*resolved, source.settings, "");
    std::vector<int64_t> batch_sizes = source.settings.batch_sizes.value_or(std::vector<int64_t>());
    std::vector<int64_t> seeds = *source.settings.seeds;
    for (size_t i = 0; i < source.rules.size(); ++i) {
      const Rule& rule = source.rules[i];
      if (!applies(rule, source, platform, dtype)) continue;
      apply(*resolved, rule.settings, rule.reason);
      batch_sizes = rule.settings.batch_sizes.value_or(batch_sizes);
      seeds = rule.settings.seeds.value_or(seeds);
      resolved->rules.push_back(
          fmt::format("rule {}{}{}", i + 1, rule.reason.empty() ? "" : ": ", rule.reason));
    }
    for (const std::optional<int64_t> batch : as_batches(batch_sizes)) {
      for (const int64_t seed : seeds) instances.push_back({&source, dtype, batch, seed, resolved});
    }
  }
  return instances;
}

std::vector<std::optional<int64_t>> possible_batches(const Case& source) {
  return as_batches(named_anywhere(source, &Settings::batch_sizes));
}

std::vector<int64_t> possible_seeds(const Case& source) {
  return named_anywhere(source, &Settings::seeds);
}

std::vector<Instance> possible_instances(const Case& source) {
  std::vector<Instance> instances;
  const std::vector<int64_t> seeds = possible_seeds(source);
  for (const std::optional<int64_t> batch : possible_batches(source)) {
    for (const DType dtype : source.dtypes) {
      for (const int64_t seed : seeds) instances.push_back({&source, dtype, batch, seed});
    }
  }
  return instances;
}

int64_t possible_instance_count(const Case& source) {
  return std::ssize(source.dtypes) * std::ssize(possible_batches(source)) *
         std::ssize(possible_seeds(source));
}

}  // namespace ulpgate
