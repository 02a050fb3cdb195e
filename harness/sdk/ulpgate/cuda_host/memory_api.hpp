// The runtime's further allocations and copies, in terms of those in memory.hpp.
#pragma once

#include <ulpgate/cuda_host/device_api.hpp>

namespace ulpgate::sdk::cuda_host {

// Null, and an error, if the bytes do not lie within the variable.
template <class T>
std::byte* part_of_symbol(const T& symbol, size_t bytes, size_t offset) {
  if (offset <= sizeof symbol && bytes <= sizeof symbol - offset) {
    return static_cast<std::byte*>(const_cast<void*>(static_cast<const volatile void*>(&symbol))) +
           offset;
  }
  refuse(cudaErrorInvalidValue,
         formatted("a copy of %zu bytes at offset %zu does not fit a symbol of %zu", bytes, offset,
                   sizeof symbol));
  return nullptr;
}

}  // namespace ulpgate::sdk::cuda_host

// NOLINTBEGIN(readability-identifier-naming): these are CUDA's names.
// Host and device share one memory, so every kind of allocation is the same.
template <class T>
cudaError_t cudaMallocHost(T** memory, size_t bytes, unsigned /*flags*/ = 0) {
  return cudaMalloc(memory, bytes);
}
template <class T>
cudaError_t cudaHostAlloc(T** memory, size_t bytes, unsigned /*flags*/) {
  return cudaMalloc(memory, bytes);
}
template <class T>
cudaError_t cudaMallocManaged(T** memory, size_t bytes, unsigned /*flags*/ = 0) {
  return cudaMalloc(memory, bytes);
}
template <class T>
cudaError_t cudaMallocAsync(T** memory, size_t bytes, cudaStream_t /*stream*/) {
  return cudaMalloc(memory, bytes);
}
template <class T>
cudaError_t cudaMallocPitch(T** memory, size_t* pitch, size_t width, size_t height) {
  *pitch = ulpgate::sdk::cuda_host::round_up(width, 512);
  return cudaMalloc(memory, *pitch * height);
}
inline cudaError_t cudaFreeHost(void* memory) { return cudaFree(memory); }
inline cudaError_t cudaFreeAsync(void* memory, cudaStream_t /*stream*/) { return cudaFree(memory); }

inline cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
  *free = *total = cudaDeviceProp().totalGlobalMem;
  for (const auto& entry : ulpgate::sdk::cuda_host::allocations) {
    *free -= std::min(*free, entry.second.bytes());
  }
  return cudaDeviceSynchronize();
}

inline cudaError_t cudaMemset(void* to, int byte, size_t bytes) {
  return cudaMemsetAsync(to, byte, bytes);
}

inline cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                                   cudaStream_t /*stream*/ = nullptr) {
  return cudaMemcpy(to, from, bytes, kind);
}

inline cudaError_t cudaMemcpy2DAsync(void* to, size_t to_pitch, const void* from, size_t from_pitch,
                                     size_t width, size_t height, cudaMemcpyKind kind,
                                     cudaStream_t /*stream*/ = nullptr) {
  for (size_t row = 0; row < height; ++row) {
    cudaMemcpy(static_cast<char*>(to) + row * to_pitch,
               static_cast<const char*>(from) + row * from_pitch, width, kind);
  }
  return cudaDeviceSynchronize();
}
inline cudaError_t cudaMemcpy2D(void* to, size_t to_pitch, const void* from, size_t from_pitch,
                                size_t width, size_t height, cudaMemcpyKind kind) {
  return cudaMemcpy2DAsync(to, to_pitch, from, from_pitch, width, height, kind);
}

template <class T>
cudaError_t cudaMemcpyToSymbolAsync(const T& symbol, const void* from, size_t bytes,
                                    size_t offset = 0, cudaMemcpyKind kind = cudaMemcpyDefault,
                                    cudaStream_t /*stream*/ = nullptr) {
  void* to = ulpgate::sdk::cuda_host::part_of_symbol(symbol, bytes, offset);
  return to != nullptr ? cudaMemcpy(to, from, bytes, kind) : cudaPeekAtLastError();
}
template <class T>
cudaError_t cudaMemcpyFromSymbolAsync(void* to, const T& symbol, size_t bytes, size_t offset = 0,
                                      cudaMemcpyKind kind = cudaMemcpyDefault,
                                      cudaStream_t /*stream*/ = nullptr) {
  const void* from = ulpgate::sdk::cuda_host::part_of_symbol(symbol, bytes, offset);
  return from != nullptr ? cudaMemcpy(to, from, bytes, kind) : cudaPeekAtLastError();
}
template <class T>
cudaError_t cudaMemcpyToSymbol(const T& symbol, const void* from, size_t bytes, size_t offset = 0,
                               cudaMemcpyKind kind = cudaMemcpyDefault) {
  return cudaMemcpyToSymbolAsync(symbol, from, bytes, offset, kind);
}
template <class T>
cudaError_t cudaMemcpyFromSymbol(void* to, const T& symbol, size_t bytes, size_t offset = 0,
                                 cudaMemcpyKind kind = cudaMemcpyDefault) {
  return cudaMemcpyFromSymbolAsync(to, symbol, bytes, offset, kind);
}
template <class T>
cudaError_t cudaGetSymbolAddress(void** address, const T& symbol) {
  using namespace ulpgate::sdk::cuda_host;
  return answer(address, part_of_symbol(symbol, 0, 0));
}
// NOLINTEND(readability-identifier-naming)
