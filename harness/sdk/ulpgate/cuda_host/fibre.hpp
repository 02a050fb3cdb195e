// Coroutines with stacks of their own. swapcontext makes a system call for each switch, and a
// tiled kernel switches millions of times.
#pragma once

#include <sys/mman.h>

#include <cstddef>
#include <new>

namespace ulpgate::sdk::cuda_host {

// Memory between pages that fault. It ends at the upper ones.
class Pages {
 public:
  explicit Pages(size_t bytes) : bytes_((bytes + page - 1) / page * page) {
    void* start = mmap(nullptr, bytes_ + 2 * guard, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED) throw std::bad_alloc();
    start_ = static_cast<std::byte*>(start);
    if (mprotect(start_ + guard, bytes_, PROT_READ | PROT_WRITE) != 0) {
      munmap(start_, bytes_ + 2 * guard);
      throw std::bad_alloc();
    }
  }
  Pages(const Pages&) = delete;
  Pages& operator=(const Pages&) = delete;
  ~Pages() { munmap(start_, bytes_ + 2 * guard); }

  std::byte* begin() const { return start_ + guard; }
  std::byte* end() const { return begin() + bytes_; }
  bool guards(const std::byte* address) const {
    return address >= start_ && address < end() + guard;
  }

 private:
  static constexpr size_t page = 4096;
  static constexpr size_t guard = 65 * page;

  size_t bytes_;
  std::byte* start_;
};

// Where a fibre goes on.
struct Context {
  void* stack = nullptr;
  void* frame = nullptr;
  void (*code)() = nullptr;
};

// `entry` must never return. The stack is aligned as it is after a call.
inline Context starting(void (*entry)(), std::byte* stack_end) {
  return {stack_end - sizeof(void*), nullptr, entry};
}

// Every other register is named as lost, so the compiler saves just those that are in use.
[[gnu::always_inline]] inline void switch_context(Context* from, Context* to) {
  asm volatile(
      "lea 1f(%%rip), %%rax\n"
      "mov %%rsp, (%0)\n"
      "mov %%rbp, 8(%0)\n"
      "mov %%rax, 16(%0)\n"
      "mov (%1), %%rsp\n"
      "mov 8(%1), %%rbp\n"
      "jmp *16(%1)\n"
      "1:"
      : "+D"(from), "+S"(to)
      :
      : "rax", "rbx", "rcx", "rdx", "r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15", "xmm0",
        "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8", "xmm9", "xmm10", "xmm11",
        "xmm12", "xmm13", "xmm14", "xmm15",
#ifdef __AVX512F__
        "xmm16", "xmm17", "xmm18", "xmm19", "xmm20", "xmm21", "xmm22", "xmm23", "xmm24", "xmm25",
        "xmm26", "xmm27", "xmm28", "xmm29", "xmm30", "xmm31", "k0", "k1", "k2", "k3", "k4", "k5",
        "k6", "k7",
#endif
        "cc", "memory");
}

}  // namespace ulpgate::sdk::cuda_host
