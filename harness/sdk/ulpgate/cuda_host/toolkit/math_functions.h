// CUDA's floating-point functions beyond the C library's. The fast ones, such as __expf, are the C
// library's accurate ones here.
#pragma once

#include <cmath>

// These two put C++'s overloads, such as abs(float), in the global namespace, as nvcc does. But
// many programs define their own lerp, which libstdc++ 12 would put there too.
#define lerp fma
#include <math.h>
#undef lerp
#include <stdlib.h>

#include <algorithm>
#include <functional>
#include <ulpgate/cuda_host/rounding.hpp>

// NOLINTBEGIN(readability-identifier-naming, bugprone-macro-parentheses): these are CUDA's names.
// Functions and not templates, so that they win over std::min after `using namespace std`.
#define ULPGATE_MIN_MAX(Result, A, B)                               \
  constexpr Result min(A a, B b) { return std::min<Result>(a, b); } \
  constexpr Result max(A a, B b) { return std::max<Result>(a, b); }
#define ULPGATE_MIN_MAX_OF_WIDTH(T)          \
  ULPGATE_MIN_MAX(T, T, T)                   \
  ULPGATE_MIN_MAX(unsigned T, unsigned T, T) \
  ULPGATE_MIN_MAX(unsigned T, T, unsigned T) \
  ULPGATE_MIN_MAX(unsigned T, unsigned T, unsigned T)
ULPGATE_MIN_MAX_OF_WIDTH(int)
ULPGATE_MIN_MAX_OF_WIDTH(long)
ULPGATE_MIN_MAX_OF_WIDTH(long long)
#undef ULPGATE_MIN_MAX_OF_WIDTH
#undef ULPGATE_MIN_MAX

#define ULPGATE_MIN_MAX(Result, A, B)                \
  inline Result min(A a, B b) { return fmin(a, b); } \
  inline Result max(A a, B b) { return fmax(a, b); }
ULPGATE_MIN_MAX(float, float, float)
ULPGATE_MIN_MAX(double, double, double)
ULPGATE_MIN_MAX(double, float, double)
ULPGATE_MIN_MAX(double, double, float)
#undef ULPGATE_MIN_MAX

constexpr unsigned umin(unsigned a, unsigned b) { return min(a, b); }
constexpr unsigned umax(unsigned a, unsigned b) { return max(a, b); }
constexpr long long llmin(long long a, long long b) { return min(a, b); }
constexpr long long llmax(long long a, long long b) { return max(a, b); }
constexpr unsigned long long ullmin(unsigned long long a, unsigned long long b) {
  return min(a, b);
}
constexpr unsigned long long ullmax(unsigned long long a, unsigned long long b) {
  return max(a, b);
}

// glibc declares these names, some only in its later releases, so they must have its linkage.
extern "C" {
inline float __expf(float a) noexcept { return expf(a); }
inline float __exp10f(float a) noexcept { return exp10f(a); }
inline float __logf(float a) noexcept { return logf(a); }
inline float __log2f(float a) noexcept { return log2f(a); }
inline float __log10f(float a) noexcept { return log10f(a); }
inline float __sinf(float a) noexcept { return sinf(a); }
inline float __cosf(float a) noexcept { return cosf(a); }
inline float __tanf(float a) noexcept { return tanf(a); }
inline float __tanhf(float a) noexcept { return tanhf(a); }
// A GPU takes the base's logarithm.
inline float __powf(float a, float b) noexcept { return a < 0 ? NAN : powf(a, b); }
inline void __sincosf(float a, float* sine, float* cosine) noexcept { sincosf(a, sine, cosine); }
inline double rsqrt(double a) noexcept { return static_cast<double>(1 / sqrtl(a)); }
inline float rsqrtf(float a) noexcept { return static_cast<float>(1 / sqrt(double{a})); }
// The remainder is exact, and keeps a large argument's digits.
inline double sinpi(double a) noexcept {
  return a == trunc(a) ? a * 0 : static_cast<double>(sinl(M_PIl * remainder(a, 2.0)));
}
inline double cospi(double a) noexcept { return sinpi(0.5 - fabs(remainder(a, 2.0))); }
inline float sinpif(float a) noexcept { return static_cast<float>(sinpi(a)); }
inline float cospif(float a) noexcept { return static_cast<float>(cospi(a)); }
}

inline float rsqrt(float a) { return rsqrtf(a); }
inline float __frsqrt_rn(float a) { return rsqrtf(a); }
inline double rcbrt(double a) { return 1 / cbrt(a); }
inline float rcbrtf(float a) { return static_cast<float>(rcbrt(a)); }
inline double normcdf(double a) { return erfc(-a * M_SQRT1_2) / 2; }
inline float normcdff(float a) { return static_cast<float>(normcdf(a)); }
inline void sincos(float a, float* sine, float* cosine) { sincosf(a, sine, cosine); }
inline void sincospif(float a, float* sine, float* cosine) {
  *sine = sinpif(a);
  *cosine = cospif(a);
}
inline float __saturatef(float a) { return a > 0 ? fminf(a, 1) : 0; }
inline float fdividef(float a, float b) { return a / b; }
// A GPU multiplies by a reciprocal, which it flushes to zero beyond this.
inline float __fdividef(float a, float b) {
  return fabsf(b) > 0x1p126F ? a * copysignf(0, b) : a / b;
}

#define ULPGATE_ROUNDED(mode, result, ...) \
  ulpgate::sdk::cuda_host::in_rounding_mode<mode>(result, __VA_ARGS__)
#define ULPGATE_ARITHMETIC(suffix, mode, prefix, fused, Real)                     \
  inline Real prefix##add_##suffix(Real a, Real b) {                              \
    return ULPGATE_ROUNDED(mode, std::plus(), a, b);                              \
  }                                                                               \
  inline Real prefix##sub_##suffix(Real a, Real b) {                              \
    return ULPGATE_ROUNDED(mode, std::minus(), a, b);                             \
  }                                                                               \
  inline Real prefix##mul_##suffix(Real a, Real b) {                              \
    return ULPGATE_ROUNDED(mode, std::multiplies(), a, b);                        \
  }                                                                               \
  inline Real prefix##div_##suffix(Real a, Real b) {                              \
    return ULPGATE_ROUNDED(mode, std::divides(), a, b);                           \
  }                                                                               \
  inline Real prefix##rcp_##suffix(Real a) { return prefix##div_##suffix(1, a); } \
  inline Real prefix##sqrt_##suffix(Real a) {                                     \
    return ULPGATE_ROUNDED(                                                       \
        mode, [](Real x) { return sqrt(x); }, a);                                 \
  }                                                                               \
  inline Real fused##_##suffix(Real a, Real b, Real c) {                          \
    return ULPGATE_ROUNDED(                                                       \
        mode, [](Real x, Real y, Real z) { return fma(x, y, z); }, a, b, c);      \
  }
#define ULPGATE_CAST(suffix, mode, name, From, To)           \
  inline To name##_##suffix(From a) {                        \
    return ULPGATE_ROUNDED(                                  \
        mode, [](From x) { return static_cast<To>(x); }, a); \
  }
#define ULPGATE_INTEGER_CASTS(suffix, mode, Real, name, Integer)  \
  ULPGATE_CAST(suffix, mode, __##name##2##Real, Integer, Real)    \
  inline Integer __##Real##2##name##_##suffix(Real a) {           \
    return ulpgate::sdk::cuda_host::to_integer<Integer>(a, mode); \
  }
#define ULPGATE_CASTS(suffix, mode, Real)                   \
  ULPGATE_INTEGER_CASTS(suffix, mode, Real, int, int)       \
  ULPGATE_INTEGER_CASTS(suffix, mode, Real, uint, unsigned) \
  ULPGATE_INTEGER_CASTS(suffix, mode, Real, ll, long long)  \
  ULPGATE_INTEGER_CASTS(suffix, mode, Real, ull, unsigned long long)
ULPGATE_FOR_EACH_ROUNDING(ULPGATE_ARITHMETIC, __f, __fmaf, float)
ULPGATE_FOR_EACH_ROUNDING(ULPGATE_ARITHMETIC, __d, __fma, double)
ULPGATE_FOR_EACH_ROUNDING(ULPGATE_CAST, __double2float, double, float)
ULPGATE_FOR_EACH_ROUNDING(ULPGATE_CASTS, float)
ULPGATE_FOR_EACH_ROUNDING(ULPGATE_CASTS, double)
#undef ULPGATE_CASTS
#undef ULPGATE_INTEGER_CASTS
#undef ULPGATE_CAST
#undef ULPGATE_ARITHMETIC
#undef ULPGATE_ROUNDED
// NOLINTEND(readability-identifier-naming, bugprone-macro-parentheses)
