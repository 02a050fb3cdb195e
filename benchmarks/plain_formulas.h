// Built-in ops as a user would write them, with no call of the op itself.
#pragma once

#include "cases/case.h"

namespace ulpgate {

inline const Words ops_with_plain_formulas = {"softmax", "layer_norm", "attention"};

// The same case, with the formula for its reference. Attention must be of rank 4.
Case with_plain_formula(Case source);

}  // namespace ulpgate
