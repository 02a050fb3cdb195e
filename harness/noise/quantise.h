#pragma once

#include "noise/noisy.h"

namespace ulpgate {

// An exact integer tie that must not go to even lies within this of its place.
constexpr double tie_width = 0x1p-26;

// x / scale + zero point: what an output of this type is the rounding of. An exact value stays
// exact where no way of computing that rounds, so that a tie has one right answer.
Noisy quantised(const Noisy& x, const std::vector<double>& scales,
                const std::vector<double>& zero_points, DType dtype);

}  // namespace ulpgate
