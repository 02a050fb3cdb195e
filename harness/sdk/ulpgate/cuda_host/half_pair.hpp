// __half2 and __nv_bfloat162, and the conversions that have a type's name in theirs.
#pragma once

#include <ulpgate/cuda_host/half.hpp>

// NOLINTBEGIN(readability-identifier-naming, bugprone-macro-parentheses): these are CUDA's names.
namespace ulpgate::sdk::cuda_host::halves {

template <class Stored>
struct alignas(4) RawPair {
  unsigned short x, y;
};

template <class Stored>
struct alignas(4) Pair {
  using One = Half<Stored>;

  One x, y;

  Pair() = default;
  constexpr Pair(One low, One high) : x(low), y(high) {}
  constexpr Pair(RawPair<Stored> raw) : x(Raw<Stored>{raw.x}), y(Raw<Stored>{raw.y}) {}
  operator RawPair<Stored>() const { return std::bit_cast<RawPair<Stored>>(*this); }

#define ULPGATE_BINARY(name, of_one) \
  friend Pair name(Pair a, Pair b) { return {of_one(a.x, b.x), of_one(a.y, b.y)}; }
#define ULPGATE_DEFINE(sign, name)                  \
  ULPGATE_BINARY(operator sign, __h##name)          \
  ULPGATE_BINARY(__h##name##2, __h##name)           \
  ULPGATE_BINARY(__h##name##2_rn, __h##name)        \
  ULPGATE_BINARY(__h##name##2_sat, __h##name##_sat) \
  friend Pair& operator sign##=(Pair& a, Pair b) { return a = a sign b; }
  ULPGATE_HALF_ARITHMETIC(ULPGATE_DEFINE)
#undef ULPGATE_DEFINE
  ULPGATE_BINARY(__h2div, __hdiv)
  ULPGATE_BINARY(__hmax2, __hmax)
  ULPGATE_BINARY(__hmin2, __hmin)
  ULPGATE_BINARY(__hmax2_nan, __hmax_nan)
  ULPGATE_BINARY(__hmin2_nan, __hmin_nan)

#define ULPGATE_DEFINE(name, test)                                                                 \
  ULPGATE_BINARY(__h##name##2, __h##name)                                                          \
  friend bool __hb##name##2(Pair a, Pair b) { return __h##name(a.x, b.x) && __h##name(a.y, b.y); } \
  friend unsigned __h##name##2_mask(Pair a, Pair b) {                                              \
    return (__h##name(a.x, b.x) ? 0xffffU : 0) | (__h##name(a.y, b.y) ? 0xffff0000U : 0);          \
  }
  ULPGATE_HALF_COMPARISONS(ULPGATE_DEFINE)
#undef ULPGATE_DEFINE
#undef ULPGATE_BINARY

#define ULPGATE_DEFINE(name, result) \
  friend Pair h2##name(Pair a) { return {h##name(a.x), h##name(a.y)}; }
  ULPGATE_HALF_FUNCTIONS(ULPGATE_DEFINE)
#undef ULPGATE_DEFINE

#define ULPGATE_DEFINE(form)                                           \
  friend Pair __hfma2##form(Pair a, Pair b, Pair c) {                  \
    return {__hfma##form(a.x, b.x, c.x), __hfma##form(a.y, b.y, c.y)}; \
  }
  ULPGATE_DEFINE()
  ULPGATE_DEFINE(_sat)
  ULPGATE_DEFINE(_relu)
#undef ULPGATE_DEFINE

  friend bool operator==(Pair a, Pair b) { return __hbeq2(a, b); }
  friend bool operator!=(Pair a, Pair b) { return __hbneu2(a, b); }
  friend bool operator<(Pair a, Pair b) { return __hblt2(a, b); }
  friend bool operator<=(Pair a, Pair b) { return __hble2(a, b); }
  friend bool operator>(Pair a, Pair b) { return __hbgt2(a, b); }
  friend bool operator>=(Pair a, Pair b) { return __hbge2(a, b); }
  friend Pair operator+(Pair a) { return a; }
  friend Pair operator-(Pair a) { return {-a.x, -a.y}; }

  friend Pair __hneg2(Pair a) { return -a; }
  friend Pair __habs2(Pair a) { return {__habs(a.x), __habs(a.y)}; }
  friend Pair __hisnan2(Pair a) { return {__hisnan(a.x), __hisnan(a.y)}; }
  friend Pair __lowhigh2highlow(Pair a) { return {a.y, a.x}; }
  friend float __low2float(Pair a) { return a.x; }
  friend float __high2float(Pair a) { return a.y; }
};

}  // namespace ulpgate::sdk::cuda_host::halves

#define ULPGATE_HALF_TO_INTEGER(suffix, mode, name, One, short_name, Integer) \
  inline Integer __##name##2##short_name##_##suffix(One a) {                  \
    return ulpgate::sdk::cuda_host::to_integer<Integer>(float{a}, mode);      \
  }                                                                           \
  inline One __##short_name##2##name##_##suffix(Integer a) { return One::rounded(a, mode); }

#define ULPGATE_HALF_ROUNDINGS(suffix, mode, name, One)                           \
  inline One __float2##name##_##suffix(float a) { return One::rounded(a, mode); } \
  ULPGATE_HALF_TO_INTEGER(suffix, mode, name, One, short, short)                  \
  ULPGATE_HALF_TO_INTEGER(suffix, mode, name, One, ushort, unsigned short)        \
  ULPGATE_HALF_TO_INTEGER(suffix, mode, name, One, int, int)                      \
  ULPGATE_HALF_TO_INTEGER(suffix, mode, name, One, uint, unsigned)                \
  ULPGATE_HALF_TO_INTEGER(suffix, mode, name, One, ll, long long)                 \
  ULPGATE_HALF_TO_INTEGER(suffix, mode, name, One, ull, unsigned long long)

// `name` is half or bfloat16. A 2 means "to", or ends a pair's name.
#define ULPGATE_HALF_CONVERSIONS(name, One, Two)                                           \
  ULPGATE_FOR_EACH_ROUNDING(ULPGATE_HALF_ROUNDINGS, name, One)                             \
  inline One __float2##name(float a) { return a; }                                         \
  inline One __double2##name(double a) { return a; }                                       \
  inline float __##name##2float(One a) { return a; }                                       \
  inline short __##name##_as_short(One a) { return std::bit_cast<short>(a); }              \
  inline unsigned short __##name##_as_ushort(One a) { return std::bit_cast<uint16_t>(a); } \
  inline One __short_as_##name(short a) { return std::bit_cast<One>(a); }                  \
  inline One __ushort_as_##name(unsigned short a) { return std::bit_cast<One>(a); }        \
  inline Two make_##name##2(One low, One high) { return {low, high}; }                     \
  inline Two __halves2##name##2(One low, One high) { return {low, high}; }                 \
  inline Two __##name##2##name##2(One a) { return {a, a}; }                                \
  inline Two __float2##name##2_rn(float a) { return {a, a}; }                              \
  inline Two __floats2##name##2_rn(float low, float high) { return {low, high}; }          \
  inline Two __float22##name##2_rn(float2 a) { return {a.x, a.y}; }                        \
  inline float2 __##name##22float2(Two a) { return {a.x, a.y}; }                           \
  inline One __low2##name(Two a) { return a.x; }                                           \
  inline One __high2##name(Two a) { return a.y; }                                          \
  inline Two __low2##name##2(Two a) { return {a.x, a.x}; }                                 \
  inline Two __high2##name##2(Two a) { return {a.y, a.y}; }                                \
  inline Two __lows2##name##2(Two a, Two b) { return {a.x, b.x}; }                         \
  inline Two __highs2##name##2(Two a, Two b) { return {a.y, b.y}; }
// NOLINTEND(readability-identifier-naming, bugprone-macro-parentheses)
