#include "judge/which_gpu.h"

#include <ulpgate/matrix_units.hpp>

#include "judge/assess.h"
#include "noise/tensor_cores.h"
#include "ops/context.h"

namespace ulpgate {
namespace {

// As libraries do with fp8.
constexpr int64_t usual_promotion = 128;
// In half gaps of the output: a scale and a bias each round it once more.
constexpr double reach_of_the_same_value = 4;

// One for each way of adding. Of equal GPUs, the first stands for the others.
std::vector<Arithmetic> candidates(const Context& context) {
  const NoiseModel model = with_narrowest_products(context);
  std::vector<Arithmetic> all;
  for (const std::string& gpu : sdk::gpu_names()) {
    for (const int64_t promotion : {usual_promotion, int64_t{0}}) {
      const Arithmetic next = {.tensor_cores = {gpu}, .promote_every = promotion};
      const TensorCores units(model, next);
      const auto is_alike = [&](const Arithmetic& other) {
        return units.adds_like({model, other});
      };
      if (units && (promotion == 0 || units.has_short_accumulator()) &&
          std::ranges::none_of(all, is_alike))
        all.push_back(next);
    }
  }
  return all;
}

Context emulating(const Trials& trials, const Arithmetic& gpu) {
  Context trial = trials.context();
  trial.model.emulated = &gpu;
  return trial;
}

}  // namespace

std::optional<Diagnosis::Declaration> reproducing_gpu(const Trials& trials) {
  const auto is_other_value = [](const Point& point) {
    return std::abs(point.error) > reach_of_the_same_value * point.half_gap;
  };
  if (!trials.has_lone_sums()) return std::nullopt;
  // A coarse output may fit several.
  std::multimap<double, Arithmetic> by_distance;
  for (const Arithmetic& gpu : candidates(trials.context())) {
    const Context trial = emulating(trials, gpu);
    if (!trials.reproduces(trial, evidence_of_a_slip)) continue;
    const Residual residual = trials.screen_under(trial);
    if (5 * std::ranges::count_if(residual, is_other_value) <= std::ssize(residual))
      by_distance.emplace(squares_of(residual, trials.screen()), gpu);
  }
  return by_distance.empty() ? std::nullopt : trials.declaration(by_distance.begin()->second, true);
}

std::optional<Diagnosis::Declaration> likeliest_gpu(const Trials& trials, double share) {
  const Residual& own = trials.screen();
  if (count_off(own) < fewest_off) return std::nullopt;
  std::multimap<double, Arithmetic> by_distance;
  for (const Arithmetic& gpu : candidates(trials.context())) {
    const double squares = squares_of(trials.screen_under(emulating(trials, gpu)), own);
    if (squares < share * squares_of(own, own)) by_distance.emplace(squares, gpu);
  }
  for (const auto& [squares, gpu] : by_distance) {
    if (auto declaration = trials.declaration(gpu, false)) return declaration;
  }
  return std::nullopt;
}

std::set<std::string> gpus_that_explain(Context context, const std::string& name,
                                        const Tensor& output, const TrialReference& judged) {
  std::set<std::string> gpus = std::exchange(context.model.arithmetic.tensor_cores, {});
  if (!gpus.empty() && assess(judged(context, name), output, {}).within_budget) gpus.clear();
  return gpus;
}

}  // namespace ulpgate
