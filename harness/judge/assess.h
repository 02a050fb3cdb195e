// Decides whether one output is within its budget or tolerance.
#pragma once

#include "judge/score.h"
#include "reference/reference.h"

namespace ulpgate {

Assessment assess(const Reference& reference, const Tensor& output, const Tolerance& tolerance);

}  // namespace ulpgate
