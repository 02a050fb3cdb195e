// Judges outputs that another program wrote, with no back end and no baseline.
#pragma once

#include "conclude/publish.h"
#include "schedule/plan.h"

namespace ulpgate {

// Some or all of the problem's outputs, of one call that was made elsewhere.
Attempt judge_given(const Job& job, const Problem& problem, const Tensors& inputs,
                    const Tensors& outputs);

// Every case must name a file for at least one output. Throws InputError.
Results check_files(const std::vector<Case>& cases, const Words& filters,
                    const Publishing& publishing);

}  // namespace ulpgate
