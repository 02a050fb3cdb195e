// Judges outputs that another program wrote, with no back end and no baseline.
#pragma once

#include "conclude/publish.h"
#include "schedule/plan.h"

namespace ulpgate {

// Every case must name a file for at least one output. Throws InputError.
Results check_files(const std::vector<Case>& cases, const Words& filters,
                    const Publishing& publishing);

}  // namespace ulpgate
