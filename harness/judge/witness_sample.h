// The witness for every value of a large output costs a hundred references. Where the rms error is
// too high, a sample mostly shows that the witness cannot bring it down far enough.
#pragma once

#include "judge/score.h"
#include "reference/reference.h"

namespace ulpgate {

// True only if that is certain, but for a chance of 1e-9. `squares` has each tile's sum of z², and
// `scale` is the budget's.
bool fails_despite_witness(const Reference& reference, const Tensor& output,
                           const std::vector<double>& squares, int64_t count, double scale);

}  // namespace ulpgate
