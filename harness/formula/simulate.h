// The second estimate of a formula's noise. Propagation takes operands as independent, which is
// too narrow where a sum's terms share an error, such as a row's rounded scale. Evaluations that
// perturb each result see that. They only widen the budget, so they run only after it has failed.
#pragma once

#include "formula/evaluate.h"

namespace ulpgate {

class Simulation {
 public:
  Simulation(const Task& task, const Evaluation& propagated)
      : task_(task), propagated_(propagated) {}

  // These elements of the result, with the larger of the estimates.
  Noisy at(const Indices& indices);
  // The same from a few runs. Their changes may cancel at some values, so each gets the largest
  // ratio of the two estimates in its tile.
  Noisy roughly_at(const Indices& indices) const;

 private:
  using Tiles = std::map<int64_t, Noisy>;

  const Tiling& tiling() const { return task_.staging.stages().back().tiling; }
  Indices tiles_of(const Indices& indices) const;
  Tiles simulate(const Indices& tiles, bool roughly) const;
  Noisy gathered(const Tiles& tiles, const Indices& indices) const;

  const Task& task_;
  const Evaluation& propagated_;
  std::mutex mutex_;
  Tiles tiles_;
};

}  // namespace ulpgate
