#pragma once

#include "judge/finding.h"
#include "report/values.h"

namespace ulpgate {

inline const std::string unguarded_line =
    "the memory checks could not apply to an output, since the kernel returned its own array";

// What one finding says by itself, with no word of its step or its call. It may be nothing.
Words lines_of(const Finding& finding, GuessCause guess = GuessCause::yes);

// "y[0,3] is 0.5 and 0.50000006 at batch sizes 1 and 8"
std::string describe(const std::string& output, const BatchDifference& difference);

}  // namespace ulpgate
