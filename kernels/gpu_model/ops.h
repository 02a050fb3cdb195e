// Each also computes its op's gradient.
#pragma once

#include "gpu_model/array.h"

namespace ulpgate::kernels::gpu_model {

void matmul(const sdk::Call& call, const Multiplier& multiplier);
void convolution(const sdk::Call& call, const Multiplier& multiplier);
void attention(const sdk::Call& call, const Multiplier& multiplier);

}  // namespace ulpgate::kernels::gpu_model
