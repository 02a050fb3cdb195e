#pragma once

#include "problem/formula.h"

namespace ulpgate {

// Of names, numbers and operations together.
constexpr size_t most_terms = 500'000;
constexpr int deepest_nesting = 200;

// Fills in all that the text alone says. Throws InputError, with the line and the column.
Formula parse_formula(const Words& lines);

}  // namespace ulpgate
