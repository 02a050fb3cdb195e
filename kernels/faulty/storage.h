// Between tensors of any type and the arrays that kernels compute with.
#pragma once

#include "faulty/array.h"

namespace ulpgate::kernels::faulty {

// Dequantised. A mask of integers becomes what is added to the scores.
Array load(const sdk::Call& call, const sdk::TensorView& tensor);
void store(const sdk::Call& call, const Array& array, const sdk::TensorView& tensor);

}  // namespace ulpgate::kernels::faulty
