// Without VNNI, x86 multiplies u8 by i8 with an instruction that adds each two neighbouring
// products in 16 bits, and saturates. Kernels for two i8 operands add 128 to one of them first.
#pragma once

#include "reference/loop_nest.h"

namespace ulpgate {

// What that adds to these elements of a contraction. Zeros unless both operands are 8-bit integers.
std::vector<double> saturation_errors(const LoopNest& nest, const Context& context,
                                      const Indices& indices);

}  // namespace ulpgate
