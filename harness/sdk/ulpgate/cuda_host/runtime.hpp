// The part of CUDA's language and runtime that cuda-host offers, under CUDA's own names.
#pragma once

#include <cstring>
#include <map>
#include <ulpgate/cuda_host/launcher.hpp>
#include <ulpgate/narrow.hpp>
#include <utility>

// NOLINTBEGIN(readability-identifier-naming): these are CUDA's names.
#define __global__
#define __device__
#define __host__
#define __grid_constant__
#define __forceinline__ inline
#define __launch_bounds__(...)
// One block runs at a time.
#define __shared__ static

using __half = ulpgate::Float16;
using __nv_bfloat16 = ulpgate::BFloat16;
using cudaStream_t = struct CudaHostStream*;

enum cudaError_t {
  cudaSuccess,
  cudaErrorMemoryAllocation,
  cudaErrorInvalidConfiguration,
  cudaErrorLaunchFailure
};

enum cudaMemcpyKind { cudaMemcpyHostToDevice, cudaMemcpyDeviceToHost, cudaMemcpyDeviceToDevice };

namespace ulpgate::sdk::cuda_host {

inline std::map<void*, Pages> allocations;
// Reading the last error clears it. A sticky one comes back from every later call.
inline cudaError_t last_error = cudaSuccess;
inline cudaError_t sticky_error = cudaSuccess;

inline void launch(const dim3& grid, const dim3& block, std::function<void()> kernel) {
  if (!is_valid_launch(grid, block)) {
    last_error = cudaErrorInvalidConfiguration;
  } else if (sticky_error == cudaSuccess && !launcher.run(grid, block, std::move(kernel))) {
    sticky_error = cudaErrorLaunchFailure;
  }
}

// A lane whose source lies outside its group of `width` keeps its own value.
template <class T>
T shuffle(unsigned mask, T value, int source, int lowest, int width) {
  static_assert(sizeof(T) <= sizeof(uint64_t));
  const int lane = launcher.lane();
  const bool inside = source >= lowest && source < lane / width * width + width;
  uint64_t bits = 0;
  std::memcpy(&bits, &value, sizeof value);
  bits = launcher.exchange(mask, bits, inside ? source : lane);
  std::memcpy(&value, &bits, sizeof value);
  return value;
}

inline int first_lane(int width) { return launcher.lane() / width * width; }

}  // namespace ulpgate::sdk::cuda_host

[[gnu::always_inline]] inline void __syncthreads() {
  ulpgate::sdk::cuda_host::launcher.wait_for_block();
}

inline void __syncwarp(unsigned mask = ~0U) {
  ulpgate::sdk::cuda_host::launcher.exchange(mask, 0, 0);
}

template <class T>
T __shfl_sync(unsigned mask, T value, int source, int width = warpSize) {
  using namespace ulpgate::sdk::cuda_host;
  return shuffle(mask, value, first_lane(width) + (source & (width - 1)), 0, width);
}

template <class T>
T __shfl_up_sync(unsigned mask, T value, int distance, int width = warpSize) {
  using namespace ulpgate::sdk::cuda_host;
  return shuffle(mask, value, launcher.lane() - distance, first_lane(width), width);
}

template <class T>
T __shfl_down_sync(unsigned mask, T value, int distance, int width = warpSize) {
  using namespace ulpgate::sdk::cuda_host;
  return shuffle(mask, value, launcher.lane() + distance, 0, width);
}

template <class T>
T __shfl_xor_sync(unsigned mask, T value, int bits, int width = warpSize) {
  using namespace ulpgate::sdk::cuda_host;
  return shuffle(mask, value, launcher.lane() ^ bits, 0, width);
}

// No other thread runs meanwhile.
template <class T>
T atomicAdd(T* address, std::type_identity_t<T> value) {
  return std::exchange(*address, T(*address + value));
}

template <class T>
T atomicExch(T* address, std::type_identity_t<T> value) {
  return std::exchange(*address, value);
}

template <class T>
T atomicCAS(T* address, std::type_identity_t<T> expected, std::type_identity_t<T> value) {
  return *address == expected ? std::exchange(*address, value) : *address;
}

inline const char* cudaGetErrorString(cudaError_t error) {
  if (error == cudaErrorMemoryAllocation) return "out of memory";
  if (error == cudaErrorInvalidConfiguration) return "invalid configuration argument";
  if (error == cudaErrorLaunchFailure) return "a shuffle waits for a lane that never comes";
  return "no error";
}

inline cudaError_t cudaDeviceSynchronize() { return ulpgate::sdk::cuda_host::sticky_error; }

inline cudaError_t cudaGetLastError() {
  using namespace ulpgate::sdk::cuda_host;
  return sticky_error != cudaSuccess ? sticky_error : std::exchange(last_error, cudaSuccess);
}

inline cudaError_t cudaMalloc(void** memory, size_t bytes) {
  using namespace ulpgate::sdk::cuda_host;
  if (sticky_error != cudaSuccess) return sticky_error;
  constexpr size_t alignment = 256;
  try {
    auto node = allocations.extract(allocations.try_emplace(nullptr, bytes).first);
    *memory = node.key() = node.mapped().end() - (bytes + alignment - 1) / alignment * alignment;
    allocations.insert(std::move(node));
    return cudaSuccess;
  } catch (const std::bad_alloc&) {
    return last_error = cudaErrorMemoryAllocation;
  }
}

inline cudaError_t cudaFree(void* memory) {
  ulpgate::sdk::cuda_host::allocations.erase(memory);
  return cudaDeviceSynchronize();
}

inline cudaError_t cudaMemcpy(void* to, const void* from, size_t bytes, cudaMemcpyKind /*kind*/) {
  std::memcpy(to, from, bytes);
  return cudaDeviceSynchronize();
}

inline cudaError_t cudaMemsetAsync(void* to, int byte, size_t bytes, cudaStream_t /*stream*/) {
  std::memset(to, byte, bytes);
  return cudaDeviceSynchronize();
}
// NOLINTEND(readability-identifier-naming)
