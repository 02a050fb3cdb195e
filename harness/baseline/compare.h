// A result, as the line that it would be, against the stored line.
#pragma once

#include "results/result.h"

namespace ulpgate {

// `stored` may be null.
Change change_of(const BaselineLine* stored, const BaselineLine& now);

bool same_hardware(const BaselineLine& a, const BaselineLine& b);

// A finding for each way in which a right result is worse than its line. There are none if the line
// is stale or from other hardware.
std::vector<Finding> regressions(const BaselineLine& stored, const BaselineLine& now);

// Whether the line is a pass of this problem under the same rules, so that equal bits would pass.
bool may_vouch(const BaselineLine& stored, const Record& planned);
// Whether the bits are equal too.
bool vouches_for(const BaselineLine& stored, const Record& now);

}  // namespace ulpgate
