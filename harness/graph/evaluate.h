// Takes a case of steps through its iterations, with whatever computes each step.
#pragma once

#include "cases/instance.h"

namespace ulpgate {

// Inputs in and outputs out, by the op's names for them. Iterations count from 0.
using Compute = std::function<Tensors(const GraphStep&, int64_t iteration, const Problem&,
                                      const Tensors& inputs)>;

struct Ending {
  std::vector<double> losses;
  // "losses" as one tensor, or the last gradients; without training, the outputs that no step
  // reads.
  Tensors results;
  Tensors written = {};  // without training, the outputs of every step
};

// `inputs` are the case's; a training draws them anew for each iteration.
Ending evaluate_graph(const Instance& instance, Tensors inputs, const Compute& compute);

}  // namespace ulpgate
