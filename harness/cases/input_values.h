// What an input may hold, and holds by default, given its type and its part in the problem.
#pragma once

#include "cases/case.h"

namespace ulpgate {

// For labels, `problem` must be the one that reads them, under the name `input`.
Fill default_fill(const Problem& problem, const std::string& input);

// Throws InputError for a label that is no class, a zero point outside its tensor's type, and such.
void check_values(const TensorSpec& spec, const Problem& problem, const std::string& input,
                  const std::string& shown_name);

}  // namespace ulpgate
