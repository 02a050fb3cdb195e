// Which declared arithmetic would explain an output that has lost precision.
#pragma once

#include "judge/assessment.h"
#include "reference/reference.h"

namespace ulpgate {

// The part of the output's reference that is judged, under a trial's arithmetic.
using TrialReference = std::function<Reference(const Context&)>;

// For a formula, the values whose rounding gives this very output. Otherwise, of the declarations
// under which it passes, the one that allows the least.
std::optional<Diagnosis::Declaration> passing_declaration(const Context& context,
                                                          const std::string& name,
                                                          const Tensor& output,
                                                          const TrialReference& reference_under);

}  // namespace ulpgate
