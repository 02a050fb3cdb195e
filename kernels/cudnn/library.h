#pragma once

#include <cudnn.h>

#include "cudnn/arguments.h"
#include "cudnn/planners.h"

namespace ulpgate::kernels::cudnn {

using cuda::Array;
using sdk::Call;

// Whether cuDNN has nothing for a problem, as opposed to lacking a driver or a library.
bool is_unsupported_problem(cudnnStatus_t status);

// That and running out of memory become skips, and any other error a failure.
void check(cudnnStatus_t status, const std::string& function);
#define ULPGATE_CUDNN(function, ...) check(function(__VA_ARGS__), #function)

// `open_library` makes it, and binds it to the device's stream.
inline cudnnHandle_t handle = nullptr;

cudnnDataType_t data_type(Type type);

}  // namespace ulpgate::kernels::cudnn
