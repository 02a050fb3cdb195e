// Between tensors of any type, with their scales, and dense arrays of f32 or f64.
#pragma once

#include "cuda/kernels.h"

namespace ulpgate::kernels::cuda {

// In new scratch memory of the type `real`.
Array converted(const Call& call, const Array& stored, Type real);
Array dequantized(const Call& call, const sdk::TensorView& input, Type real);
// `values` are dense, and f32 or f64.
void quantize(const Call& call, const Array& values, const sdk::TensorView& output);

// Lets a kernel for plain floats take every type, by converting the tensors that it cannot read.
sdk::Kernel with_conversions(sdk::Kernel plain);

}  // namespace ulpgate::kernels::cuda
