// A launch: CUDA's limits before it, and a name for whatever goes wrong in it.
#pragma once

#include <csignal>
#include <ulpgate/cuda_host/shared_memory.hpp>

namespace ulpgate::sdk::cuda_host {

struct Configuration {
  dim3 grid;
  dim3 block;
  size_t shared_bytes = 0;
};

// By kernel: the dynamic shared memory that cudaFuncSetAttribute has allowed.
inline std::map<const void*, size_t> allowed_shared_bytes;

// The limits of every GPU since compute capability 3.0.
inline bool is_valid_launch(const dim3& grid, const dim3& block) {
  return grid.x <= INT32_MAX && grid.y <= 65535 && grid.z <= 65535 && volume(grid) > 0 &&
         block.x <= 1024 && block.y <= 1024 && block.z <= 64 && volume(block) > 0 &&
         volume(block) <= 1024;
}

inline Text locate(const std::byte* address) {
  for (const SharedArray* array : shared_memory.in_use()) {
    if (array->pages().guards(address)) return array->locate(address);
  }
  for (const auto& entry : allocations) {
    const Allocation& near = entry.second;
    if (!near.guards(address)) continue;
    return formatted("global memory %s of a buffer",
                     address < near.start() ? "before the start" : "past the end");
  }
  return {"an address that is in no buffer"};
}

// While it lives, a kernel's segmentation fault becomes the error that a GPU would give.
class FaultHandler {
 public:
  FaultHandler() {
    struct sigaction action = {};
    action.sa_sigaction = on_fault;
    // The handler never returns, so nothing would unblock the signal.
    action.sa_flags = SA_SIGINFO | SA_NODEFER;
    sigaction(SIGSEGV, &action, &earlier);
  }
  FaultHandler(const FaultHandler&) = delete;
  FaultHandler& operator=(const FaultHandler&) = delete;
  ~FaultHandler() { sigaction(SIGSEGV, &earlier, nullptr); }

 private:
  static void on_fault(int /*signal*/, siginfo_t* info, void* /*context*/) {
    sigaction(SIGSEGV, &earlier, nullptr);
    if (!launcher.is_in_kernel()) return;  // and fault again, for the earlier handler
    // The CPU gives no address where one of its own vector instructions needs alignment.
    if (info->si_code == SI_KERNEL) {
      fault(cudaErrorIllegalAddress,
            {"uses an address that is misaligned, or far from any buffer"});
    }
    fault(cudaErrorIllegalAddress,
          formatted("reaches %s", locate(static_cast<std::byte*>(info->si_addr)).data()));
  }

  static inline struct sigaction earlier = {};
};

inline void run_grid(const Configuration& sizes, const void* kernel, std::function<void()> thread) {
  const FaultHandler handler;
  const auto outcome = launcher.run(sizes.grid, sizes.block, kernel, std::move(thread), [] {
    for (const SharedArray* array : shared_memory.in_use()) array->poison();
  });
  if (outcome == Launcher::Outcome::deadlocked) {
    break_device(cudaErrorLaunchFailure, {"a shuffle waits for a lane that never comes"});
  }
  for (const SharedArray* array : shared_memory.in_use()) {
    if (const std::byte* damage = array->damage()) {
      break_device(cudaErrorIllegalAddress,
                   formatted("a thread writes %s", array->locate(damage).data()));
    }
  }
}

// Each thread calls `thread`. `kernel` is the address that cudaFuncSetAttribute knows it by.
// It is a template only so that a plugin of many files can compile it once.
template <class = void>
void launch(const Configuration& sizes, const void* kernel, std::function<void()> thread) {
  if (launcher.is_in_kernel()) {
    fault(cudaErrorNotSupported, {"launches a kernel, and cuda-host has no dynamic parallelism"});
  }
  const auto allowed = allowed_shared_bytes.find(kernel);
  const bool opted_in = allowed != allowed_shared_bytes.end();
  if (!is_valid_launch(sizes.grid, sizes.block)) {
    refuse(cudaErrorInvalidConfiguration,
           formatted("a grid of %s and blocks of %s", spelled(sizes.grid).data(),
                     spelled(sizes.block).data()));
  } else if (sizes.shared_bytes > (opted_in ? allowed->second : default_shared_bytes)) {
    refuse(cudaErrorInvalidValue, formatted("%s asks for %zu dynamic bytes; %s", kernel_name,
                                            sizes.shared_bytes, shared_limits));
  } else if (sticky_error == cudaSuccess) {
    shared_memory.begin_launch(sizes.shared_bytes,
                               opted_in ? most_shared_bytes : default_shared_bytes);
    run_grid(sizes, kernel, std::move(thread));
  }
  kernel_name = "the kernel";
}

#ifdef ULPGATE_CUDA_HOST_LINKED
// launch.cpp has it.
extern template void launch(const Configuration&, const void*, std::function<void()>);
#endif

inline void launch(const dim3& grid, const dim3& block, std::function<void()> thread) {
  launch(Configuration{grid, block}, nullptr, std::move(thread));
}

}  // namespace ulpgate::sdk::cuda_host

// NOLINTBEGIN(readability-identifier-naming): these are CUDA's names.
enum cudaFuncAttribute {
  cudaFuncAttributeMaxDynamicSharedMemorySize = 8,
  cudaFuncAttributePreferredSharedMemoryCarveout = 9
};

template <class Kernel>
cudaError_t cudaFuncSetAttribute(Kernel* kernel, cudaFuncAttribute attribute, int value) {
  using namespace ulpgate::sdk::cuda_host;
  if (attribute == cudaFuncAttributeMaxDynamicSharedMemorySize) {
    const auto bytes = static_cast<size_t>(value);
    if (bytes > most_shared_bytes)
      return refuse(cudaErrorInvalidValue, formatted("%s", shared_limits));
    allowed_shared_bytes[reinterpret_cast<const void*>(kernel)] = bytes;
  }
  return cudaDeviceSynchronize();
}
// NOLINTEND(readability-identifier-naming)
