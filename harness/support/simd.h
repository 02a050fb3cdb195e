// Include before Highway's headers. Each target is compiled once more, so only those that
// differ in vector width or FMA are kept.
#pragma once

#ifdef __x86_64__
#define HWY_DISABLED_TARGETS (~(HWY_AVX3 | HWY_AVX2 | HWY_SSE4 | HWY_EMU128 | HWY_SCALAR))
#else
// Every Arm CPU has NEON. SVE's vectors have no size, so the kernels' arrays cannot hold them.
#define HWY_COMPILE_ONLY_STATIC
#define HWY_DISABLED_TARGETS (HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128)
#endif
