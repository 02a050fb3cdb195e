#pragma once

#ifdef __x86_64__
#include <xmmintrin.h>

inline void flush_to_zero() { _MM_SET_FLUSH_ZERO_MODE(_MM_FLUSH_ZERO_ON); }
#else
#include <fpu_control.h>

inline void flush_to_zero() {
  fpu_control_t control = 0;
  _FPU_GETCW(control);
  _FPU_SETCW(control | 1 << 24);
}
#endif
