// Takes a case of steps through its iterations, with whatever computes each step.
#pragma once

#include "cases/instance.h"

namespace ulpgate {

struct Place {
  const GraphStep& step;
  int64_t iteration;  // from 0
};

// Inputs in and outputs out, by the op's names for them.
using Compute = std::function<Tensors(const Place&, const Problem&, const Tensors& inputs)>;

struct Ending {
  std::vector<double> losses;
  // "losses" as one tensor, or the last gradients; without training, the outputs that no step
  // reads.
  Tensors results;
};

Ending evaluate_graph(const Instance& instance, const Compute& compute);

}  // namespace ulpgate
