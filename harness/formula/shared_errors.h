// All that a formula computes from one inexact value shares its error.
#pragma once

#include "formula/staging.h"

namespace ulpgate {

// Of the staging's result: as many as its source with the fewest has.
int64_t independent_errors(const Program& program, const Staging& staging, const Tensors& inputs);

}  // namespace ulpgate
