// clang-tidy cannot read the .cu files, so it reads cuda-host's headers from here.
#include <ulpgate/cuda_host/translated.hpp>

#include <cooperative_groups.h>
#include <cuda_fp8.h>
#include <cuda_profiler_api.h>
#include <math_constants.h>
