// Device memory: each allocation lies between guard pages, and starts poisoned.
#pragma once

#include <cstring>
#include <map>
#include <ulpgate/cuda_host/errors.hpp>

namespace ulpgate::sdk::cuda_host {

inline size_t round_up(size_t bytes, size_t unit) { return (bytes + unit - 1) / unit * unit; }

class Allocation {
 public:
  explicit Allocation(size_t bytes) : pages_(bytes), bytes_(bytes) {
    std::memset(start(), 0xff, std::min(bytes, most_poisoned));
  }

  std::byte* start() const { return pages_.end() - round_up(bytes_, alignment); }
  size_t bytes() const { return bytes_; }
  bool guards(const std::byte* address) const { return pages_.guards(address); }

 private:
  static constexpr size_t alignment = 256;
  // A large workspace should cost only the pages that are used.
  static constexpr size_t most_poisoned = 1 << 20;

  Pages pages_;
  size_t bytes_;
};

inline std::map<void*, Allocation> allocations;

}  // namespace ulpgate::sdk::cuda_host

// NOLINTBEGIN(readability-identifier-naming): these are CUDA's names.
using cudaStream_t = struct CudaHostStream*;

enum cudaMemcpyKind {
  cudaMemcpyHostToHost,
  cudaMemcpyHostToDevice,
  cudaMemcpyDeviceToHost,
  cudaMemcpyDeviceToDevice,
  cudaMemcpyDefault
};

template <class T>
cudaError_t cudaMalloc(T** memory, size_t bytes) {
  using namespace ulpgate::sdk::cuda_host;
  if (sticky_error != cudaSuccess) return sticky_error;
  // Such as a negative size, which would wrap when it is rounded up.
  if (bytes > PTRDIFF_MAX) return refuse(cudaErrorMemoryAllocation);
  try {
    auto node = allocations.extract(allocations.try_emplace(nullptr, bytes).first);
    node.key() = node.mapped().start();
    *memory = static_cast<T*>(node.key());
    allocations.insert(std::move(node));
    return cudaSuccess;
  } catch (const std::bad_alloc&) {
    return refuse(cudaErrorMemoryAllocation);
  }
}

inline cudaError_t cudaFree(void* memory) {
  using namespace ulpgate::sdk::cuda_host;
  if (memory != nullptr && allocations.erase(memory) == 0) {
    return refuse(cudaErrorInvalidValue, {"cudaFree got an address that is not allocated"});
  }
  return cudaDeviceSynchronize();
}

inline cudaError_t cudaMemcpy(void* to, const void* from, size_t bytes, cudaMemcpyKind /*kind*/) {
  if (bytes > 0) std::memmove(to, from, bytes);
  return cudaDeviceSynchronize();
}

inline cudaError_t cudaMemsetAsync(void* to, int byte, size_t bytes,
                                   cudaStream_t /*stream*/ = nullptr) {
  if (bytes > 0) std::memset(to, byte, bytes);
  return cudaDeviceSynchronize();
}
// NOLINTEND(readability-identifier-naming)
