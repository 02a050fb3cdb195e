// Findings about an output's values, in words. The embedded judge uses this alone.
#pragma once

#include "judge/finding.h"

namespace ulpgate {

// The probe knows better than any guess from the size of the errors.
enum class GuessCause { no, yes };

// Of a finding whose assessment failed. The headline is first.
Words failure_lines(const Finding& finding, GuessCause guess = GuessCause::yes);
// What else there is to say of a budget finding: that it was sampled or inconclusive, and what the
// budget makes of a result that a tolerance decided.
Words remarks(const Finding& finding);
// Empty for none.
Words unlimited_values(int64_t count);

}  // namespace ulpgate
