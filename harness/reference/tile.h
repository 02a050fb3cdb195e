// The sums of a contraction, with their noise.
#pragma once

#include "reference/loop_nest.h"

namespace ulpgate {

// For each of these rows in each of these columns.
void evaluate_tile(const LoopNest& nest, const NoiseModel& model, const Positions& rows,
                   const Positions& columns, const Sink& sink);

// One element alone, for any operands.
Noisy term_by_term(const LoopNest& nest, const NoiseModel& model, int64_t output_index,
                   Witness witness);

}  // namespace ulpgate
