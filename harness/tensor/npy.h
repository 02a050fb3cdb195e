// NumPy's .npy files, format versions 1 to 3.
#pragma once

#include <string>
#include <string_view>

#include "support/files.h"
#include "tensor/tensor.h"

namespace ulpgate {

constexpr int64_t max_npy_bytes = int64_t{8} << 30;

// Floats keep their type, and two-byte voids are bf16, as ml_dtypes saves it. Integers and
// booleans become i32. Throws InputError.
Tensor parse_npy(std::string_view content);
Tensor read_npy(const Path& path);
std::string to_npy(const Tensor& tensor);

// The same values in another type. Throws InputError if one does not fit exactly.
Tensor convert_exactly(const Tensor& tensor, DType dtype);

}  // namespace ulpgate
