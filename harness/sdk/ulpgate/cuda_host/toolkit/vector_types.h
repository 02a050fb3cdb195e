// CUDA's short vectors, with their alignments: that of the whole for 2 and 4, up to 16 bytes.
#pragma once

#include <ulpgate/cuda_host/launcher.hpp>

// NOLINTBEGIN(readability-identifier-naming, bugprone-macro-parentheses): these are CUDA's names.
#define ULPGATE_VECTORS_BUT_3(name, T)                                  \
  struct name##1 {                                                      \
    T x;                                                                \
  };                                                                    \
  struct alignas(2 * sizeof(T)) name##2 {                               \
    T x, y;                                                             \
  };                                                                    \
  struct alignas(sizeof(T) < 4 ? 4 * sizeof(T) : 16) name##4 {          \
    T x, y, z, w;                                                       \
  };                                                                    \
  constexpr name##1 make_##name##1(T x) { return {x}; }                 \
  constexpr name##2 make_##name##2(T x, T y) { return {x, y}; }         \
  constexpr name##3 make_##name##3(T x, T y, T z) { return {x, y, z}; } \
  constexpr name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }
#define ULPGATE_VECTORS(name, T) \
  struct name##3 {               \
    T x, y, z;                   \
  };                             \
  ULPGATE_VECTORS_BUT_3(name, T)

ULPGATE_VECTORS(char, signed char)
ULPGATE_VECTORS(uchar, unsigned char)
ULPGATE_VECTORS(short, short)
ULPGATE_VECTORS(ushort, unsigned short)
ULPGATE_VECTORS(int, int)
// The launcher has uint3.
ULPGATE_VECTORS_BUT_3(uint, unsigned)
ULPGATE_VECTORS(long, long)
ULPGATE_VECTORS(ulong, unsigned long)
ULPGATE_VECTORS(longlong, long long)
ULPGATE_VECTORS(ulonglong, unsigned long long)
ULPGATE_VECTORS(float, float)
ULPGATE_VECTORS(double, double)
#undef ULPGATE_VECTORS
#undef ULPGATE_VECTORS_BUT_3
// NOLINTEND(readability-identifier-naming, bugprone-macro-parentheses)
