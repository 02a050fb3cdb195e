// CUDA's intrinsics for bits, integers and memory.
#pragma once

#include <vector_types.h>

#include <ctime>
#include <ulpgate/cuda_host/runtime.hpp>

namespace ulpgate::sdk::cuda_host {

// Applies `operation` to each of a word's parts, given as ints, and keeps its result's low bits.
template <class Part, class Operation>
unsigned by_parts(unsigned a, unsigned b, Operation operation) {
  constexpr int width = 8 * sizeof(Part);
  unsigned result = 0;
  for (int shift = 0; shift < 32; shift += width) {
    const int part = operation(int{Part(a >> shift)}, int{Part(b >> shift)});
    result |= (static_cast<unsigned>(part) & ((1U << width) - 1)) << shift;
  }
  return result;
}

template <class Part>
int saturated(int value) {
  return std::clamp<int>(value, std::numeric_limits<Part>::min(), std::numeric_limits<Part>::max());
}

template <class Byte>
unsigned dot_of_bytes(unsigned a, unsigned b, unsigned sum) {
  for (int shift = 0; shift < 32; shift += 8) sum += Byte(a >> shift) * Byte(b >> shift);
  return sum;
}

inline uint64_t joined(unsigned low, unsigned high) { return uint64_t{high} << 32 | low; }

}  // namespace ulpgate::sdk::cuda_host

// NOLINTBEGIN(readability-identifier-naming, bugprone-macro-parentheses): these are CUDA's names.
inline int __float_as_int(float a) { return std::bit_cast<int>(a); }
inline unsigned __float_as_uint(float a) { return std::bit_cast<unsigned>(a); }
inline float __int_as_float(int a) { return std::bit_cast<float>(a); }
inline float __uint_as_float(unsigned a) { return std::bit_cast<float>(a); }
inline long long __double_as_longlong(double a) { return std::bit_cast<long long>(a); }
inline double __longlong_as_double(long long a) { return std::bit_cast<double>(a); }
inline int __double2loint(double a) { return std::bit_cast<int2>(a).x; }
inline int __double2hiint(double a) { return std::bit_cast<int2>(a).y; }
inline double __hiloint2double(int high, int low) { return std::bit_cast<double>(int2{low, high}); }

inline int __popc(unsigned a) { return std::popcount(a); }
inline int __popcll(unsigned long long a) { return std::popcount(a); }
inline int __clz(unsigned a) { return std::countl_zero(a); }
inline int __clzll(unsigned long long a) { return std::countl_zero(a); }
inline int __ffs(int a) { return __builtin_ffs(a); }
inline int __ffsll(long long a) { return __builtin_ffsll(a); }

inline unsigned long long __brevll(unsigned long long a) {
  unsigned long long reversed = 0;
  for (int bit = 0; bit < 64; ++bit) reversed = reversed << 1 | (a >> bit & 1);
  return reversed;
}
inline unsigned __brev(unsigned a) { return __brevll(a) >> 32; }

inline unsigned __byte_perm(unsigned low, unsigned high, unsigned selectors) {
  const uint64_t bytes = ulpgate::sdk::cuda_host::joined(low, high);
  unsigned result = 0;
  for (int i = 0; i < 4; ++i) result |= (bytes >> 8 * (selectors >> 4 * i & 7) & 0xff) << 8 * i;
  return result;
}

inline unsigned __funnelshift_lc(unsigned low, unsigned high, unsigned shift) {
  return ulpgate::sdk::cuda_host::joined(low, high) << std::min(shift, 32U) >> 32;
}
inline unsigned __funnelshift_rc(unsigned low, unsigned high, unsigned shift) {
  return ulpgate::sdk::cuda_host::joined(low, high) >> std::min(shift, 32U);
}
inline unsigned __funnelshift_l(unsigned low, unsigned high, unsigned shift) {
  return __funnelshift_lc(low, high, shift % 32);
}
inline unsigned __funnelshift_r(unsigned low, unsigned high, unsigned shift) {
  return __funnelshift_rc(low, high, shift % 32);
}

inline int __mul24(int a, int b) { return static_cast<int>(int64_t{a << 8 >> 8} * (b << 8 >> 8)); }
inline unsigned __umul24(unsigned a, unsigned b) { return (a & 0xffffff) * (b & 0xffffff); }
inline int __mulhi(int a, int b) { return static_cast<int>(int64_t{a} * b >> 32); }
inline unsigned __umulhi(unsigned a, unsigned b) { return uint64_t{a} * b >> 32; }
inline long long __mul64hi(long long a, long long b) { return __int128_t{a} * b >> 64; }
inline unsigned long long __umul64hi(unsigned long long a, unsigned long long b) {
  return __uint128_t{a} * b >> 64;
}
inline unsigned __sad(int a, int b, unsigned sum) { return sum + std::abs(int64_t{a} - b); }
inline unsigned __usad(unsigned a, unsigned b, unsigned sum) {
  return sum + (a > b ? a - b : b - a);
}

inline int __dp4a(int a, int b, int sum) {
  return static_cast<int>(ulpgate::sdk::cuda_host::dot_of_bytes<int8_t>(a, b, sum));
}
inline unsigned __dp4a(unsigned a, unsigned b, unsigned sum) {
  return ulpgate::sdk::cuda_host::dot_of_bytes<uint8_t>(a, b, sum);
}
inline int __dp4a(char4 a, char4 b, int sum) {
  return __dp4a(std::bit_cast<int>(a), std::bit_cast<int>(b), sum);
}
inline unsigned __dp4a(uchar4 a, uchar4 b, unsigned sum) {
  return __dp4a(std::bit_cast<unsigned>(a), std::bit_cast<unsigned>(b), sum);
}

#define ULPGATE_IN_PARTS(name, Type, result)                                        \
  inline unsigned name(unsigned left, unsigned right) {                             \
    using namespace ulpgate::sdk::cuda_host;                                        \
    using Part = Type;                                                              \
    return by_parts<Part>(left, right, [](int a, int b) -> int { return result; }); \
  }
#define ULPGATE_SIMD(name, sign, result)        \
  ULPGATE_IN_PARTS(name##2, sign short, result) \
  ULPGATE_IN_PARTS(name##4, sign char, result)
ULPGATE_SIMD(__vadd, unsigned, a + b)
ULPGATE_SIMD(__vsub, unsigned, a - b)
ULPGATE_SIMD(__vaddss, signed, saturated<Part>(a + b))
ULPGATE_SIMD(__vsubss, signed, saturated<Part>(a - b))
ULPGATE_SIMD(__vaddus, unsigned, saturated<Part>(a + b))
ULPGATE_SIMD(__vsubus, unsigned, saturated<Part>(a - b))
ULPGATE_SIMD(__vmaxs, signed, std::max(a, b))
ULPGATE_SIMD(__vmaxu, unsigned, std::max(a, b))
ULPGATE_SIMD(__vmins, signed, std::min(a, b))
ULPGATE_SIMD(__vminu, unsigned, std::min(a, b))
ULPGATE_SIMD(__vcmpeq, unsigned, a == b ? -1 : 0)
ULPGATE_SIMD(__vcmpne, unsigned, a != b ? -1 : 0)
#undef ULPGATE_SIMD
#undef ULPGATE_IN_PARTS

// There are no caches to steer. clang checks the alignment of a reference, but not of a copy.
#define ULPGATE_LOAD(name)       \
  template <class T>             \
  T name(const T* address) {     \
    const T& checked = *address; \
    return checked;              \
  }
#define ULPGATE_STORE(name)                              \
  template <class T>                                     \
  void name(T* address, std::type_identity_t<T> value) { \
    T& checked = *address;                               \
    checked = value;                                     \
  }
ULPGATE_LOAD(__ldg)
ULPGATE_LOAD(__ldca)
ULPGATE_LOAD(__ldcg)
ULPGATE_LOAD(__ldcs)
ULPGATE_LOAD(__ldcv)
ULPGATE_LOAD(__ldlu)
ULPGATE_STORE(__stcg)
ULPGATE_STORE(__stcs)
ULPGATE_STORE(__stwb)
ULPGATE_STORE(__stwt)
#undef ULPGATE_STORE
#undef ULPGATE_LOAD

// One CPU thread runs the grid, so every store is seen at once.
inline void __threadfence_block() {}
inline void __threadfence() {}
inline void __threadfence_system() {}
inline void __nanosleep(unsigned /*nanoseconds*/) {}
inline long long clock64() {
  timespec now = {};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1'000'000'000LL + now.tv_nsec;
}

[[noreturn]] inline void __trap() {
  ulpgate::sdk::cuda_host::fault(cudaErrorLaunchFailure, {"calls __trap"});
}

#ifndef __clang__
#define __builtin_assume(condition) static_cast<void>(0)
#endif
// NOLINTEND(readability-identifier-naming, bugprone-macro-parentheses)
