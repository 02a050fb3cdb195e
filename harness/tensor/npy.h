// NumPy's .npy files, format versions 1 to 3.
#pragma once

#include <string>
#include <string_view>

#include "support/files.h"
#include "tensor/tensor.h"

namespace ulpgate {

constexpr int64_t max_npy_bytes = int64_t{8} << 30;

// The array in its own type, or in the next wider one if we lack that. ml_dtypes saves its types as
// untyped bytes: two are bf16, and one is `wanted`. Throws InputError.
Tensor parse_npy(std::string_view content, std::optional<DType> wanted = {});
Tensor read_npy(const Path& path, std::optional<DType> wanted = {});
std::string to_npy(const Tensor& tensor);

// To read a file whose untyped bytes get their type later, from the output that they are compared
// with.
constexpr DType any_untyped = DType::f8e4m3;

// Whether its files hold single untyped bytes, and so do not say what they are.
inline bool is_untyped_in_npy(DType dtype) { return info_of(dtype).npy == std::string_view("V1"); }

// The same values in another type. Throws InputError if one does not fit exactly.
Tensor convert_exactly(const Tensor& tensor, DType dtype);

}  // namespace ulpgate
