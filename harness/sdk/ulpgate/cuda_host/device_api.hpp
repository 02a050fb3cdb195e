// The runtime's devices, streams and events. All work is done when its call returns, so streams
// and events have nothing to order.
#pragma once

#include <driver_types.h>

#include <ctime>

#define CUDART_VERSION 12040

// NOLINTBEGIN(readability-identifier-naming): these are CUDA's names.
struct CudaHostStream {};

struct CudaHostEvent {
  double milliseconds = 0;
};

namespace ulpgate::sdk::cuda_host {

template <class T>
cudaError_t answer(T* to, const std::type_identity_t<T>& value) {
  if (to == nullptr) return refuse(cudaErrorInvalidValue, {"a result's address is null"});
  *to = value;
  return cudaDeviceSynchronize();
}

inline cudaError_t check_device(int device) {
  return device == 0 ? cudaDeviceSynchronize() : refuse(cudaErrorInvalidDevice);
}

}  // namespace ulpgate::sdk::cuda_host

inline cudaError_t cudaGetDeviceCount(int* count) {
  return ulpgate::sdk::cuda_host::answer(count, 1);
}
inline cudaError_t cudaGetDevice(int* device) { return ulpgate::sdk::cuda_host::answer(device, 0); }
inline cudaError_t cudaSetDevice(int device) {
  return ulpgate::sdk::cuda_host::check_device(device);
}
inline cudaError_t cudaDeviceReset() { return cudaDeviceSynchronize(); }
inline cudaError_t cudaRuntimeGetVersion(int* version) {
  return ulpgate::sdk::cuda_host::answer(version, CUDART_VERSION);
}
inline cudaError_t cudaDriverGetVersion(int* version) { return cudaRuntimeGetVersion(version); }

inline cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device) {
  using namespace ulpgate::sdk::cuda_host;
  return device == 0 ? answer(properties, {}) : check_device(device);
}

inline cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int device) {
  using namespace ulpgate::sdk::cuda_host;
  const cudaDeviceProp own;
  const std::initializer_list<std::pair<cudaDeviceAttr, int>> values = {
      {cudaDevAttrMaxThreadsPerBlock, own.maxThreadsPerBlock},
      {cudaDevAttrMaxBlockDimX, own.maxThreadsDim[0]},
      {cudaDevAttrMaxBlockDimY, own.maxThreadsDim[1]},
      {cudaDevAttrMaxBlockDimZ, own.maxThreadsDim[2]},
      {cudaDevAttrMaxGridDimX, own.maxGridSize[0]},
      {cudaDevAttrMaxGridDimY, own.maxGridSize[1]},
      {cudaDevAttrMaxGridDimZ, own.maxGridSize[2]},
      {cudaDevAttrMaxSharedMemoryPerBlock, own.sharedMemPerBlock},
      {cudaDevAttrWarpSize, own.warpSize},
      {cudaDevAttrMaxRegistersPerBlock, own.regsPerBlock},
      {cudaDevAttrMultiProcessorCount, own.multiProcessorCount},
      {cudaDevAttrClockRate, own.clockRate},
      {cudaDevAttrIntegrated, own.integrated},
      {cudaDevAttrComputeMode, own.computeMode},
      {cudaDevAttrCooperativeLaunch, own.cooperativeLaunch},
      {cudaDevAttrL2CacheSize, own.l2CacheSize},
      {cudaDevAttrMaxThreadsPerMultiProcessor, own.maxThreadsPerMultiProcessor},
      {cudaDevAttrComputeCapabilityMajor, own.major},
      {cudaDevAttrComputeCapabilityMinor, own.minor},
      {cudaDevAttrMaxSharedMemoryPerMultiprocessor, own.sharedMemPerMultiprocessor},
      {cudaDevAttrMaxSharedMemoryPerBlockOptin, own.sharedMemPerBlockOptin}};
  if (device != 0) return check_device(device);
  for (const auto& entry : values) {
    if (entry.first == attribute) return answer(value, entry.second);
  }
  return refuse(cudaErrorInvalidValue, {"cuda-host does not know this attribute"});
}

template <class Kernel>
cudaError_t cudaFuncSetCacheConfig(Kernel* /*kernel*/, cudaFuncCache /*preference*/) {
  return cudaDeviceSynchronize();
}

// Registers and static shared memory are not counted.
template <class Kernel>
cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, Kernel /*kernel*/,
                                                          int threads, size_t shared_bytes) {
  const cudaDeviceProp own;
  const size_t fitting = own.sharedMemPerMultiprocessor / std::max<size_t>(shared_bytes, 1);
  return ulpgate::sdk::cuda_host::answer(
      blocks, std::min({own.maxThreadsPerMultiProcessor / std::max(threads, 1),
                        own.maxBlocksPerMultiProcessor, static_cast<int>(fitting)}));
}

template <class Kernel>
cudaError_t cudaOccupancyMaxPotentialBlockSize(int* blocks, int* threads, Kernel kernel,
                                               size_t shared_bytes = 0, int most_threads = 0) {
  // Few enough for the usual __launch_bounds__, which is not known here.
  constexpr int preferred = 128;
  *threads = most_threads > 0 ? std::min(most_threads, preferred) : preferred;
  cudaOccupancyMaxActiveBlocksPerMultiprocessor(blocks, kernel, *threads, shared_bytes);
  return ulpgate::sdk::cuda_host::answer(blocks, *blocks * cudaDeviceProp().multiProcessorCount);
}

inline cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned /*flags*/) {
  static CudaHostStream only;
  return ulpgate::sdk::cuda_host::answer(stream, &only);
}
inline cudaError_t cudaStreamCreate(cudaStream_t* stream) {
  return cudaStreamCreateWithFlags(stream, 0);
}
inline cudaError_t cudaStreamCreateWithPriority(cudaStream_t* stream, unsigned flags,
                                                int /*priority*/) {
  return cudaStreamCreateWithFlags(stream, flags);
}
inline cudaError_t cudaStreamSynchronize(cudaStream_t /*stream*/) {
  return cudaDeviceSynchronize();
}
inline cudaError_t cudaStreamQuery(cudaStream_t /*stream*/) { return cudaDeviceSynchronize(); }
inline cudaError_t cudaStreamDestroy(cudaStream_t /*stream*/) { return cudaDeviceSynchronize(); }
inline cudaError_t cudaStreamWaitEvent(cudaStream_t /*stream*/, cudaEvent_t /*event*/,
                                       unsigned /*flags*/ = 0) {
  return cudaDeviceSynchronize();
}

inline cudaError_t cudaEventCreate(cudaEvent_t* event, unsigned /*flags*/ = 0) {
  *event = new CudaHostEvent;
  return cudaDeviceSynchronize();
}
inline cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags) {
  return cudaEventCreate(event, flags);
}
inline cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t /*stream*/ = nullptr) {
  timespec now = {};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return ulpgate::sdk::cuda_host::answer(event, {now.tv_sec * 1e3 + now.tv_nsec / 1e6});
}
inline cudaError_t cudaEventSynchronize(cudaEvent_t /*event*/) { return cudaDeviceSynchronize(); }
inline cudaError_t cudaEventQuery(cudaEvent_t /*event*/) { return cudaDeviceSynchronize(); }
inline cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t end) {
  return ulpgate::sdk::cuda_host::answer(milliseconds, end->milliseconds - start->milliseconds);
}
inline cudaError_t cudaEventDestroy(cudaEvent_t event) {
  delete event;
  return cudaDeviceSynchronize();
}
// NOLINTEND(readability-identifier-naming)
