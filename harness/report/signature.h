#pragma once

#include "ops/op.h"

namespace ulpgate {

// "matmul(a, b, [bias])", then a line for each attribute, with its type and default.
std::string signature(const Op& op);

}  // namespace ulpgate
