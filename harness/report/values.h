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
// Why a pass means little, by these figures of an Assessment. Empty if it is a plain pass.
Words weak_pass_lines(int64_t unlimited, double admitted);

}  // namespace ulpgate
