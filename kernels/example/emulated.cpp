#define ULPGATE_CUDA_HOST
#include "gpu.cu"
