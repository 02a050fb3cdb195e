// The functions and operators of the language, by name. All throw InputError.
#pragma once

#include "formula/object.h"

namespace ulpgate {

// With an empty name if it is given by position.
using Argument = std::pair<std::string, Object>;

// Those of the language, and then the built-in ops.
Words function_names();

Object call_function(Builder& builder, const std::string& name,
                     const std::vector<Argument>& arguments);
Array unary_operation(const std::string& sign, Array x);
Array binary_operation(const std::string& sign, Array a, Array b);

}  // namespace ulpgate
