// Outputs of integer types, and of floats of 8 bits or fewer. They saturate, and their gaps are so
// wide that only a value beside a boundary has two right answers.
#pragma once

#include "judge/assessment.h"
#include "noise/noisy.h"

namespace ulpgate {

// Makes reference values what a kernel must store: saturated, and rounded where they are exact.
// Returns how many saturate beyond doubt.
int64_t fit_to_type(Expected& expected, const std::vector<double>& actual, DType dtype);

// Whether a wrong value is what this way of rounding `unrounded` gives.
bool follows_from(Slip::Kind rounding, double actual, double unrounded, DType dtype);

}  // namespace ulpgate
