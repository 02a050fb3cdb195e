// matmul of 16-bit, int8 or fp8 operands into another type. The library multiplies, and applies
// fp8's scalar scales. Our own kernels apply any other scales and the bias, and quantise.
#pragma once

#include <ulpgate/plugin.hpp>

#include "cublas/multiplier.h"

namespace ulpgate::kernels::cublas {

// Throws Unsupported.
sdk::Kernel plan_mixed(const sdk::Call& call);

}  // namespace ulpgate::kernels::cublas
