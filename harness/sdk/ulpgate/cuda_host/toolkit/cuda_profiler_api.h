// There is no profiler to start.
#pragma once

#include <cuda_runtime.h>

// NOLINTBEGIN(readability-identifier-naming): these are CUDA's names.
inline cudaError_t cudaProfilerStart() { return cudaDeviceSynchronize(); }
inline cudaError_t cudaProfilerStop() { return cudaDeviceSynchronize(); }
// NOLINTEND(readability-identifier-naming)
