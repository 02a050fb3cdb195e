// The device that cuda-host describes: an sm_80 with the shared memory of the largest GPUs, and
// few multiprocessors, so that a grid sized by them stays quick and loops over its work.
#pragma once

#define __DRIVER_TYPES_H__

#include <ulpgate/cuda_host/runtime.hpp>

// NOLINTBEGIN(readability-identifier-naming, modernize-avoid-c-arrays): these are CUDA's.
enum cudaComputeMode {
  cudaComputeModeDefault,
  cudaComputeModeExclusive,
  cudaComputeModeProhibited
};

struct cudaDeviceProp {
  char name[256] = "cuda-host (emulated)";
  int major = 8;
  int minor = 0;
  int multiProcessorCount = 4;
  int warpSize = 32;
  int maxThreadsPerBlock = 1024;
  int maxThreadsPerMultiProcessor = 2048;
  int maxBlocksPerMultiProcessor = 32;
  int maxThreadsDim[3] = {1024, 1024, 64};
  int maxGridSize[3] = {INT32_MAX, 65535, 65535};
  int regsPerBlock = 65536;
  int regsPerMultiprocessor = 65536;
  int l2CacheSize = 4 << 20;
  int memoryBusWidth = 64;
  int managedMemory = 1;
  int unifiedAddressing = 1;
  int canMapHostMemory = 1;
  int concurrentKernels = 0;
  int cooperativeLaunch = 0;
  int integrated = 0;
  int computeMode = cudaComputeModeDefault;
  int clockRate = 1000000;
  size_t totalGlobalMem = size_t{16} << 30;
  size_t totalConstMem = 64 << 10;
  size_t sharedMemPerBlock = ulpgate::sdk::cuda_host::default_shared_bytes;
  size_t sharedMemPerBlockOptin = ulpgate::sdk::cuda_host::most_shared_bytes;
  size_t sharedMemPerMultiprocessor = sharedMemPerBlockOptin + 1024;
};

enum cudaDeviceAttr {
  cudaDevAttrMaxThreadsPerBlock = 1,
  cudaDevAttrMaxBlockDimX = 2,
  cudaDevAttrMaxBlockDimY = 3,
  cudaDevAttrMaxBlockDimZ = 4,
  cudaDevAttrMaxGridDimX = 5,
  cudaDevAttrMaxGridDimY = 6,
  cudaDevAttrMaxGridDimZ = 7,
  cudaDevAttrMaxSharedMemoryPerBlock = 8,
  cudaDevAttrWarpSize = 10,
  cudaDevAttrMaxRegistersPerBlock = 12,
  cudaDevAttrClockRate = 13,
  cudaDevAttrMultiProcessorCount = 16,
  cudaDevAttrIntegrated = 18,
  cudaDevAttrComputeMode = 20,
  cudaDevAttrL2CacheSize = 38,
  cudaDevAttrMaxThreadsPerMultiProcessor = 39,
  cudaDevAttrComputeCapabilityMajor = 75,
  cudaDevAttrComputeCapabilityMinor = 76,
  cudaDevAttrMaxSharedMemoryPerMultiprocessor = 81,
  cudaDevAttrCooperativeLaunch = 95,
  cudaDevAttrMaxSharedMemoryPerBlockOptin = 97
};

enum cudaFuncCache {
  cudaFuncCachePreferNone,
  cudaFuncCachePreferShared,
  cudaFuncCachePreferL1,
  cudaFuncCachePreferEqual
};

enum cudaSharedCarveout {
  cudaSharedmemCarveoutDefault = -1,
  cudaSharedmemCarveoutMaxL1 = 0,
  cudaSharedmemCarveoutMaxShared = 100
};

using cudaEvent_t = struct CudaHostEvent*;

constexpr unsigned cudaStreamDefault = 0, cudaStreamNonBlocking = 1;
constexpr unsigned cudaEventDefault = 0, cudaEventBlockingSync = 1, cudaEventDisableTiming = 2;
constexpr unsigned cudaHostAllocDefault = 0, cudaHostAllocPortable = 1, cudaHostAllocMapped = 2,
                   cudaHostAllocWriteCombined = 4;
constexpr unsigned cudaMemAttachGlobal = 1, cudaMemAttachHost = 2;
constexpr cudaStream_t cudaStreamLegacy = nullptr, cudaStreamPerThread = nullptr;
// NOLINTEND(readability-identifier-naming, modernize-avoid-c-arrays)
