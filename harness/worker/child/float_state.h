// The floating-point control state: the rounding mode, flushing to zero and the traps. It outlives
// a call, so a kernel that changes it changes the results of whatever runs next.
#pragma once

#include <cstdint>

namespace ulpgate {

class FloatState {
 public:
  // Of this thread, now.
  FloatState();

  // Puts it back on this thread, and returns the float_mode bits that differed.
  uint32_t restore() const;

 private:
  uint64_t vector_control_;
  uint16_t x87_control_ = 0;
};

// The same for the threads of the OpenMP runtime that a library uses, if it uses one.
class OpenMpFloatStates {
 public:
  // Notes each thread's state.
  explicit OpenMpFloatStates(void* library);

  uint32_t restore() const;

 private:
  void (*parallel_)(void (*)(void*), void*, unsigned threads, unsigned flags);
};

}  // namespace ulpgate
