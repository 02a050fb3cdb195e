// CUDA's runtime, real or emulated, and a launch that both can compile. Include cuda.hpp.
#pragma once

// ulpgate_add_plugin defines the second, and puts cuda-host's own cuda_runtime.h on the path.
#if defined(ULPGATE_CUDA_HOST) && !defined(ULPGATE_CUDA_HOST_TOOLKIT)
#include <ulpgate/cuda_host/runtime.hpp>
#include <ulpgate/narrow.hpp>
using __half = ulpgate::Float16;
using __nv_bfloat16 = ulpgate::BFloat16;
#else
#include <cuda_runtime.h>
#ifdef __CUDACC__
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#endif
#endif

namespace ulpgate::sdk::gpu {

inline cudaStream_t stream = nullptr;

// The dynamic shared memory that each block of a launch gets.
struct SharedBytes {
  template <class Integer>
  explicit SharedBytes(Integer bytes) : count(static_cast<size_t>(bytes)) {}
  size_t count;
};

#if defined(ULPGATE_CUDA_HOST) || defined(__CUDACC__)

template <class... Parameters, class... Arguments>
void launch(void (*kernel)(Parameters...), dim3 grid, dim3 block, SharedBytes shared,
            const Arguments&... arguments) {
#ifdef ULPGATE_CUDA_HOST
  cuda_host::launch({grid, block, shared.count}, reinterpret_cast<const void*>(kernel),
                    [&] { kernel(arguments...); });
#else
  kernel<<<grid, block, shared.count, stream>>>(arguments...);
#endif
}

template <class... Parameters, class... Arguments>
void launch(void (*kernel)(Parameters...), dim3 grid, dim3 block, const Arguments&... arguments) {
  gpu::launch(kernel, grid, block, SharedBytes(0), arguments...);
}

// For a kernel: its dynamic shared memory. Unlike `extern __shared__`, it needs no translator.
template <class T>
__device__ T* dynamic_shared() {
#ifdef ULPGATE_CUDA_HOST
  return static_cast<T*>(cuda_host::shared_memory.dynamic());
#else
  extern __shared__ __align__(16) unsigned char ulpgate_dynamic_shared[];
  return reinterpret_cast<T*>(ulpgate_dynamic_shared);
#endif
}

#endif

}  // namespace ulpgate::sdk::gpu
