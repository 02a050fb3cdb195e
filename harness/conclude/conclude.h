#pragma once

#include "call/attempt.h"

namespace ulpgate {

// The result of an attempt, in the light of the baseline and of what the case expects.
Result conclude(const Job& job, const Attempt& attempt);

}  // namespace ulpgate
