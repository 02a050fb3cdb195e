#pragma once

#include "reference/contraction.h"

namespace ulpgate {

// Whether f32 holds every partial sum of these operands exactly, in any order.
bool sums_fit_f32(const Contraction& contraction, int64_t terms);

}  // namespace ulpgate
