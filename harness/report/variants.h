#pragma once

#include "results/result.h"

namespace ulpgate {

// Groups the platforms of a run by identical bits, and says how each other group compares with the
// first. Empty unless two platforms ran the same instance.
Words compare_platforms(const Results& results);

}  // namespace ulpgate
