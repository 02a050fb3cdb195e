#pragma once

#include "cases/case.h"
#include "problem/case_rng.h"

namespace ulpgate {

// Turns a generated case whose type is narrow into a mixed one, as models have them: that type goes
// to an operand or two, with scales and zero points of some granularity, and at times to the
// output.
void draw_narrow_types(CaseRng& rng, const Problem& problem, Case& result);

}  // namespace ulpgate
