#include "worker/child/float_state.h"

#include <dlfcn.h>
#include <fpu_control.h>

#include <atomic>
#include <thread>

#include "worker/protocol.h"

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace ulpgate {

#ifdef __x86_64__

namespace {

// Fields of MXCSR, whose low bits are flags that any arithmetic may set.
constexpr uint32_t controls = 0xffc0;
constexpr uint32_t rounding_field = 0x6000;
constexpr uint32_t flush_fields = 0x8040;

}  // namespace

FloatState::FloatState() : vector_control_(_mm_getcsr() & controls) { _FPU_GETCW(x87_control_); }

uint32_t FloatState::restore() const {
  const FloatState now;
  const uint64_t vector = now.vector_control_ ^ vector_control_;
  const uint32_t x87 = now.x87_control_ ^ x87_control_;
  if (vector == 0 && x87 == 0) return 0;
  _mm_setcsr(vector_control_);
  _FPU_SETCW(x87_control_);
  const bool rounding = (vector & rounding_field) != 0 || (x87 & _FPU_RC_ZERO) != 0;
  const bool other = (vector & ~(rounding_field | flush_fields)) != 0 || (x87 & ~_FPU_RC_ZERO) != 0;
  return (rounding ? float_mode::rounding : 0) |
         ((vector & flush_fields) != 0 ? float_mode::flush_to_zero : 0) |
         (other ? float_mode::other : 0);
}

#else

namespace {

// Fields of FPCR. Arm flushes f16 by a bit of its own, and inputs by another.
constexpr uint32_t rounding_field = 3 << 22;
constexpr uint32_t flush_fields = 1 << 24 | 1 << 19 | 1;

}  // namespace

FloatState::FloatState() { _FPU_GETCW(vector_control_); }

uint32_t FloatState::restore() const {
  const uint64_t changed = FloatState().vector_control_ ^ vector_control_;
  if (changed == 0) return 0;
  _FPU_SETCW(vector_control_);
  return ((changed & rounding_field) != 0 ? float_mode::rounding : 0) |
         ((changed & flush_fields) != 0 ? float_mode::flush_to_zero : 0) |
         ((changed & ~(rounding_field | flush_fields)) != 0 ? float_mode::other : 0);
}

#endif

namespace {

std::atomic<std::thread::id> calling_thread;
std::atomic<uint32_t> changed_in_pool;

void restore_pool_thread(void* /*unused*/) {
  if (std::this_thread::get_id() == calling_thread) return;
  thread_local const FloatState first_seen;
  changed_in_pool |= first_seen.restore();
}

}  // namespace

// GCC's, LLVM's and Intel's runtimes all export this entry.
OpenMpFloatStates::OpenMpFloatStates(void* library)
    : parallel_(reinterpret_cast<decltype(parallel_)>(dlsym(library, "GOMP_parallel"))) {
  restore();
}

uint32_t OpenMpFloatStates::restore() const {
  if (parallel_ == nullptr) return 0;
  calling_thread = std::this_thread::get_id();
  parallel_(restore_pool_thread, nullptr, 0, 0);
  return changed_in_pool.exchange(0);
}

}  // namespace ulpgate
