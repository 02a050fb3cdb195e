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

 private:
  void simulate(const Indices& tiles);

  const Task& task_;
  const Evaluation& propagated_;
  std::mutex mutex_;
  std::map<int64_t, Noisy> tiles_;
};

}  // namespace ulpgate
