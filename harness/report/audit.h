// An audit's advice, in words.
#pragma once

#include "explore/audit.h"

namespace ulpgate {

// "rule 2's tolerance (rtol 1e-05, atol 0)"
std::string subject_of(const Advice& advice);
Words problems_of(const Advice& advice);
// What to write in its place, if it has problems.
std::string remedy_of(const Advice& advice);

}  // namespace ulpgate
