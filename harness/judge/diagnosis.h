// Finds what is wrong with an output that failed, and where.
#pragma once

#include "judge/assess.h"

namespace ulpgate {

Diagnosis diagnose(const Reference& reference, const Tensor& output, const Tolerance& tolerance);

}  // namespace ulpgate
