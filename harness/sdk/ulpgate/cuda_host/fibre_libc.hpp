// fibre.hpp from the C library, so that a plugin links nothing more. makecontext gives a fibre its
// stack, and from then on _setjmp and _longjmp switch, since swapcontext makes a system call.
#pragma once

#include <ucontext.h>

#include <csetjmp>
#include <ulpgate/cuda_host/pages.hpp>

namespace ulpgate::sdk::cuda_host {

// Under a name of our own, for _FORTIFY_SOURCE's _longjmp refuses to go to another stack.
[[noreturn]] void jump_to(std::jmp_buf place, int value) __asm__("_longjmp");

class Fibre {
 public:
  Fibre(void (*entry)(), size_t stack_bytes, size_t slack) : entry_(entry), stack_(stack_bytes) {
    ucontext_t context;
    getcontext(&context);
    context.uc_stack.ss_sp = stack_.begin();
    context.uc_stack.ss_size = stack_.end() - stack_.begin() - slack;
    context.uc_link = nullptr;
    makecontext(&context, mark_start, 0);
    newest = this;
    if (_setjmp(resumer) == 0) setcontext(&context);
  }

  const Pages& stack() const { return stack_; }

  void rewind() { has_paused_ = false; }

  void resume() {
    if (_setjmp(resumer) == 0) jump_to(has_paused_ ? paused_ : start_, 1);
  }

  void pause() {
    has_paused_ = true;
    if (_setjmp(paused_) == 0) jump_to(resumer, 1);
  }

 private:
  // Its frame stays at the top of the stack, so the mark holds for every later start.
  static void mark_start() {
    Fibre* const volatile self = newest;
    if (_setjmp(self->start_) == 0) jump_to(resumer, 1);
    self->entry_();
    __builtin_trap();
  }

  static inline Fibre* newest = nullptr;
  static inline std::jmp_buf resumer;

  void (*entry_)();
  Pages stack_;
  std::jmp_buf start_;
  std::jmp_buf paused_;
  bool has_paused_ = false;
};

}  // namespace ulpgate::sdk::cuda_host
