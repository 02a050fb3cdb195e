// Include before Highway's headers. Each target is compiled once more, so only those that
// differ in vector width or FMA are kept.
#pragma once

#ifdef __x86_64__
#define HWY_DISABLED_TARGETS (~(HWY_AVX3 | HWY_AVX2 | HWY_SSE4 | HWY_EMU128 | HWY_SCALAR))
#else
#define HWY_COMPILE_ONLY_SCALAR
#endif
