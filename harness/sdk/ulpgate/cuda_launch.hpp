// CUDA's runtime, real or emulated, and a launch that both can compile. Include cuda.hpp.
#pragma once

#ifdef ULPGATE_CUDA_HOST
#include <ulpgate/cuda_host/runtime.hpp>
#else
#include <cuda_runtime.h>
#ifdef __CUDACC__
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#endif
#endif

namespace ulpgate::sdk::gpu {

inline cudaStream_t stream = nullptr;

#ifdef ULPGATE_CUDA_HOST
template <class... Parameters, class... Arguments>
void launch(void (*kernel)(Parameters...), dim3 grid, dim3 block, const Arguments&... arguments) {
  cuda_host::launch(grid, block, [&] { kernel(arguments...); });
}
#elif defined(__CUDACC__)
template <class... Parameters, class... Arguments>
void launch(void (*kernel)(Parameters...), dim3 grid, dim3 block, const Arguments&... arguments) {
  // clang-format off
  kernel<<<grid, block, 0, stream>>>(arguments...);
  // clang-format on
}
#endif

}  // namespace ulpgate::sdk::gpu
