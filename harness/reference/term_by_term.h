// One sum of a contraction from its terms, which is slow, but holds for any operands.
#pragma once

#include "reference/loop_nest.h"

namespace ulpgate {

Noisy term_by_term(const LoopNest& nest, const NoiseModel& model, int64_t output_index,
                   Witness witness);

}  // namespace ulpgate
