// fibre.hpp for x86, where it switches five times as fast as the C library does.
#pragma once

#include <ulpgate/cuda_host/pages.hpp>

namespace ulpgate::sdk::cuda_host {

class Fibre {
 public:
  // The stack is aligned as it is after a call.
  Fibre(void (*entry)(), size_t stack_bytes, size_t slack)
      : stack_(stack_bytes), start_{stack_.end() - slack - sizeof(void*), nullptr, entry} {}

  const Pages& stack() const { return stack_; }

  void rewind() { next_ = start_; }
  [[gnu::always_inline]] void resume() { switch_to(&next_, &resumer); }
  [[gnu::always_inline]] void pause() { switch_to(&resumer, &next_); }

 private:
  struct Place {
    void* stack;
    void* frame;
    void (*code)();
  };

  // Every other register is named as lost, so the compiler saves just those that are in use.
  [[gnu::always_inline]] static void switch_to(Place* to, Place* from) {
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

  static inline Place resumer;

  Pages stack_;
  Place start_;
  Place next_ = start_;
};

}  // namespace ulpgate::sdk::cuda_host
