// Finds what is wrong with an output that failed, and where.
#pragma once

#include "judge/assess.h"
#include "judge/finding.h"

namespace ulpgate {

Diagnosis diagnose(const Reference& reference, const Tensor& output, const Tolerance& tolerance);

// With the diagnosis, if it failed. A failure stands, even if there is no memory to explain it.
Finding finding_of(Check check, const std::string& name, Assessment assessment, Explain explain,
                   const std::function<Diagnosis()>& diagnosis);

}  // namespace ulpgate
