#pragma once

#include <cudnn.h>

#include "cudnn/arguments.h"
#include "cudnn/planners.h"

namespace ulpgate::kernels::cudnn {

using cuda::Array;
using sdk::Call;

// "Not supported" and running out of memory become skips, and any other error a failure.
void check(cudnnStatus_t status, const std::string& function);
#define ULPGATE_CUDNN(function, ...) check(function(__VA_ARGS__), #function)

// Bound to the host's stream.
cudnnHandle_t handle(const sdk::Host& host);

cudnnDataType_t data_type(Type type);

}  // namespace ulpgate::kernels::cudnn
