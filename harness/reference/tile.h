// The sums of a contraction, with their noise.
#pragma once

#include "reference/loop_nest.h"

namespace ulpgate {

// For each of these rows in each of these columns.
void evaluate_tile(const LoopNest& nest, const NoiseModel& model, const Positions& rows,
                   const Positions& columns, const Sink& sink);

}  // namespace ulpgate
