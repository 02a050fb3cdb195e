// Which faults are roundings that a kernel may declare, and what ulpgate advised.
#pragma once

#include "judge/findings.h"
#include "problem/problem.h"
#include "tensor/tensor.h"

namespace ulpgate {

// Each says truly what the fault does on this problem. There are none for a bug.
std::vector<Arithmetic> true_declarations(const std::string& fault, const Problem& problem);

// Partial sums of a single block are no rounding that a kernel declares, but a narrow output.
bool only_rounds_outputs(const std::string& fault, const Tensors& outputs, const Tensors& correct);

// All that the findings tell the user to add.
Arithmetic advised_in(const Findings& findings);

}  // namespace ulpgate
