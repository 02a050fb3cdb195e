// What a .cu file is compiled behind: the runtime that nvcc includes unasked, and the functions
// that the translator's output calls. harness/translator/translate.h shows that output.
#pragma once

#define ULPGATE_CUDA_TRANSLATED
// NOLINTBEGIN(readability-identifier-naming): these are CUDA's names.
#define __CUDACC__ 1
#define __CUDACC_VER_MAJOR__ 12
#define __CUDACC_VER_MINOR__ 4
// There is one pass for host and device code, and the device's branch is the one under test.
#ifndef __CUDA_ARCH__
#define __CUDA_ARCH__ 800
#endif
// NOLINTEND(readability-identifier-naming)

// nvcc accepts these in device code, which it never shows to the host's compiler.
#pragma GCC diagnostic ignored "-Wsign-compare"
#pragma GCC diagnostic ignored "-Wunused-parameter"
#ifdef __clang__
#pragma clang diagnostic ignored "-Wc++11-narrowing"
#pragma clang diagnostic ignored "-Wdeprecated-volatile"
#pragma clang diagnostic ignored "-Wregister"
// Kernels get g++'s attributes against copies, which clang does not make.
#pragma clang diagnostic ignored "-Wunknown-attributes"
// clang forgives these in macros, and cannot know that they were.
#pragma clang diagnostic ignored "-Wparentheses-equality"
#pragma clang diagnostic ignored "-Wconstant-logical-operand"
#pragma clang diagnostic ignored "-Wunused-value"
#else
#pragma GCC diagnostic ignored "-Wnarrowing"
#pragma GCC diagnostic ignored "-Wvolatile"
#pragma GCC diagnostic ignored "-Wunused-local-typedefs"
#pragma GCC diagnostic ignored "-Wregister"
#endif

#include <cuda_runtime.h>
#include <unwind.h>

namespace ulpgate::sdk::cuda_host {

// What stands between <<< and >>>. It lives while the kernel is called. The arguments of that call
// may launch other kernels, so these form a stack.
class PendingLaunch {
 public:
  PendingLaunch(dim3 grid, dim3 block, size_t shared_bytes = 0, cudaStream_t /*stream*/ = nullptr)
      : sizes_{grid, block, shared_bytes}, outer_(std::exchange(innermost, this)) {}
  PendingLaunch(const PendingLaunch&) = delete;
  PendingLaunch& operator=(const PendingLaunch&) = delete;
  ~PendingLaunch() {
    innermost = outer_;
    if (!taken_) refuse(cudaErrorInvalidValue, {"<<<...>>> needs a kernel from a .cu file"});
  }

  // Null if none is waiting.
  static const Configuration* take() {
    if (innermost == nullptr || std::exchange(innermost->taken_, true)) return nullptr;
    return &innermost->sizes_;
  }

 private:
  static inline PendingLaunch* innermost = nullptr;

  Configuration sizes_;
  PendingLaunch* outer_;
  bool taken_ = false;
};

constexpr uint64_t launch_bounds(uint64_t threads = 1024, int /*blocks*/ = 0, int /*cluster*/ = 0) {
  return threads;
}

// Called by a kernel, with its body. No expression names a template's or an overload's own
// address from inside it, so the return address has to tell which kernel this is.
[[gnu::noinline]] inline void enter_kernel(const char* name, uint64_t most_threads,
                                           const std::function<void()>& body) {
  kernel_name = name;
  const Configuration* sizes = PendingLaunch::take();
  if (sizes == nullptr && launcher.is_in_kernel()) {
    body();  // gpu::launch has made the threads already
  } else if (sizes == nullptr) {
    refuse(cudaErrorInvalidConfiguration, formatted("%s is called without <<<...>>>", name));
  } else if (volume(sizes->block) > most_threads && is_valid_launch(sizes->grid, sizes->block)) {
    refuse(cudaErrorInvalidValue,
           formatted("blocks of %s exceed the %lu threads in %s's __launch_bounds__",
                     spelled(sizes->block).data(), most_threads, name));
  } else {
    launch(*sizes, _Unwind_FindEnclosingFunction(__builtin_return_address(0)), body);
  }
}

// The body has captured the kernel's parameters, and each thread may change its own copies.
template <class Body>
std::function<void()> with_own_parameters(const Body& body) {
  return [&body] { Body{body}(); };
}

template <class T>
SharedArray& declare_shared(const char* name, size_t alignment, bool in_function) {
  static_assert(sizeof(T) <= default_shared_bytes, "static shared memory is limited to 48 KB");
  return shared_memory.declare(name, sizeof(T), std::max(alignment, alignof(T)), in_function);
}

template <class T>
T& view_as(void* memory) {
  return *static_cast<T*>(memory);
}

// The compiler reports a call only if it is reached, so an unused helper may have PTX.
[[gnu::error(
    "cuda-host cannot run inline PTX; give this statement a plain CUDA form under "
    "#ifdef ULPGATE_CUDA_HOST")]] void
inline_ptx();

// The start of what -fsanitize=alignment tells its handler, in both compilers.
struct CheckedAccess {
  const char* file;
  uint32_t line;
  uint32_t column;
  const void* type;
  uint8_t log2_alignment;
};

// The file is compiled with that check but linked without its library, so this gets the call. A
// GPU faults on a misaligned access, where a CPU mostly does not.
[[gnu::used, gnu::visibility("hidden")]] inline void on_misaligned(
    const CheckedAccess* access, const std::byte* address) asm("__ubsan_handle_type_mismatch_v1");

inline void on_misaligned(const CheckedAccess* access, const std::byte* address) {
  const size_t alignment = std::min(size_t{1} << access->log2_alignment, widest_access);
  const size_t excess = reinterpret_cast<uintptr_t>(address) % alignment;
  // Kernels cast small local arrays to vectors, and on a GPU those are registers.
  if (!launcher.is_in_kernel() || excess == 0 || launcher.is_on_stack(address)) return;
  fault(cudaErrorMisalignedAddress,
        formatted("needs a multiple of %zu and has an address %zu bytes past one, at %s:%u",
                  alignment, excess, access->file, access->line));
}

}  // namespace ulpgate::sdk::cuda_host
