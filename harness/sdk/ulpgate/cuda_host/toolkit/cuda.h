// cuda-host has no driver API. Many files include this header for its version alone.
#pragma once

#include <cuda_runtime.h>

#define CUDA_VERSION CUDART_VERSION
