#pragma once

#include "results/result.h"

namespace ulpgate {

// The verdicts and baseline states in counts, and the passes that came nearest to failing.
Words margins(const Results& results);

}  // namespace ulpgate
