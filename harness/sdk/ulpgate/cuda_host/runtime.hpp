// The core of CUDA's language and runtime, under CUDA's own names. It needs only a C++ compiler.
// toolkit/ has the rest, and translated.hpp what needs the translator.
#pragma once

#include <ulpgate/cuda_host/atomics.hpp>
#include <ulpgate/cuda_host/collectives.hpp>
#include <ulpgate/cuda_host/launch.hpp>

// NOLINTBEGIN(readability-identifier-naming): these are CUDA's names.
#define __device__
#define __host__
#define __constant__
#define __managed__
#define __grid_constant__
#define __maxnreg__(count)
#define __forceinline__ inline
#define __align__(bytes) __attribute__((aligned(bytes)))

#ifdef ULPGATE_CUDA_TRANSLATED
// These survive preprocessing, for the translator, and yet a header's #ifndef finds them.
#define __global__ __global__
#define __shared__ __shared__
#define __launch_bounds__ __launch_bounds__
#else
#define __global__
// One block runs at a time.
#define __shared__ static
#define __launch_bounds__(...)
#endif
// NOLINTEND(readability-identifier-naming)
