#pragma once

#include <cuda_runtime.h>

constexpr unsigned FULL_MASK = 0xffffffffu;

template <typename T>
__inline__ __device__ T warpReduceSum(T value) {
#pragma unroll 5
  for (int offset = warpSize / 2; offset > 0; offset /= 2) {
    value += __shfl_xor_sync(FULL_MASK, value, offset, 32);
  }
  return value;
}
