#pragma once

#include "formula/program.h"

namespace ulpgate {

// The problem's formula, for its inputs and attributes. Throws InputError, with the line, the
// column and the shapes.
Program compile(const Problem& problem);

}  // namespace ulpgate
