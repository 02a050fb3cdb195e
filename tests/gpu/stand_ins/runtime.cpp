// The functions of CUDA's runtime with which a GPU is opened.
#include <cuda_runtime.h>

#include <cstdio>

#include "pretence.h"

using namespace ulpgate::test;

// NOLINTBEGIN(readability-identifier-naming): these are NVIDIA's names.
cudaError_t cudaDriverGetVersion(int* version) {
  *version = 12040;
  return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int* count) {
  *count = 1;
  return status_of<cudaError_t>("cudaGetDeviceCount");
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int) {
  *properties = {};
  std::snprintf(properties->name, sizeof properties->name, "Pretended GPU");
  properties->major = pretended_sm() / 10;
  properties->minor = pretended_sm() % 10;
  properties->multiProcessorCount = 40;
  return cudaSuccess;
}

cudaError_t cudaSetDevice(int) { return status_of<cudaError_t>("cudaSetDevice"); }
cudaError_t cudaStreamCreate(cudaStream_t*) { return status_of<cudaError_t>("cudaStreamCreate"); }

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes*, const void*) {
  return status_of<cudaError_t>("cudaFuncGetAttributes");
}
// NOLINTEND(readability-identifier-naming)
