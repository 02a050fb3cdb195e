// Makes a case whole again after an edit of its inputs.
#pragma once

#include "cases/case.h"

namespace ulpgate {

// To smaller sizes, or without leading axes. Given values keep their corner. Throws InputError.
void reshape(TensorSpec& spec, const Shape& from, const Shape& to);

// Whether it is a tensor's scale or zero point.
bool is_parameter(const Case& source, const std::string& input);
// Those follow from the other inputs, as the outputs and a gradient's dy do.
bool is_derived(const Case& source, const std::string& input);

// Fits what follows from the inputs to them, and throws InputError if the case is not valid.
void settle(Case& source, const Problem& before);

}  // namespace ulpgate
