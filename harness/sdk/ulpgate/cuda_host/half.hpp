// __half and __nv_bfloat16, as one template over their storage. Each operation works in double and
// rounds once. A double has over twice their digits, so +, -, *, / and sqrt round correctly.
// The functions are friends, so that their arguments convert as those of CUDA's overloads do.
#pragma once

#include <cuda_runtime.h>

#include <ulpgate/narrow.hpp>

// NOLINTBEGIN(readability-identifier-naming, bugprone-macro-parentheses): these are CUDA's names.

// Lists that Half and Pair both expand. The `u` forms are true of a NaN.
// clang-format off
#define ULPGATE_HALF_ARITHMETIC(define) define(+, add) define(-, sub) define(*, mul) define(/, div)
#define ULPGATE_HALF_COMPARISONS(define)                                     \
  define(eq, a == b)                   define(equ, !std::islessgreater(a, b)) \
  define(ne, std::islessgreater(a, b)) define(neu, a != b)                    \
  define(lt, a < b)                    define(ltu, !(a >= b))                 \
  define(le, a <= b)                   define(leu, !(a > b))                  \
  define(gt, a > b)                    define(gtu, !(a <= b))                 \
  define(ge, a >= b)                   define(geu, !(a < b))
#define ULPGATE_HALF_FUNCTIONS(define)                                                       \
  define(ceil, std::ceil(a)) define(floor, std::floor(a))    define(trunc, std::trunc(a))    \
  define(sqrt, std::sqrt(a)) define(rsqrt, 1 / std::sqrt(a)) define(rint, std::nearbyint(a)) \
  define(exp, std::exp(a))   define(exp2, std::exp2(a))      define(exp10, std::pow(10, a))  \
  define(log, std::log(a))   define(log2, std::log2(a))      define(log10, std::log10(a))    \
  define(sin, std::sin(a))   define(cos, std::cos(a))        define(rcp, 1 / a)              \
  define(tanh, std::tanh(a)) define(tanh_approx, std::tanh(a))
// clang-format on

namespace ulpgate::sdk::cuda_host::halves {

template <class T>
concept Number = std::is_arithmetic_v<T> || std::is_enum_v<T>;
template <class T>
concept Integer = std::is_integral_v<T> && !std::is_same_v<T, bool>;

template <class Stored>
struct Raw {
  unsigned short x;
};

template <class Stored>
class Half {
 public:
  Half() = default;
  Half(Number auto value) : Half(nearest(rounded_to_odd(+value))) {}
  template <class Other>
  explicit Half(Half<Other> other) : Half(float{other}) {}
  constexpr Half(Raw<Stored> raw) : bits_(raw.x) {}

  operator float() const { return std::bit_cast<Stored>(bits_); }
  operator float() const volatile { return std::bit_cast<Stored>(uint16_t{bits_}); }
  template <Integer T>
  explicit operator T() const {
    return to_integer<T>(float{*this}, FE_TOWARDZERO);
  }
  constexpr operator Raw<Stored>() const { return {bits_}; }

  // For `volatile` shared memory. As a template it leaves the usual assignment trivial.
  template <class = void>
  void operator=(Half value) volatile {
    bits_ = value.bits_;
  }

  static Half rounded(Number auto number, int mode) {
    const double value = rounded_to_odd(number);
    Half result = nearest(value);
    const double got = float{result};
    if (mode == FE_TONEAREST || got == value || std::isnan(value)) return result;
    const bool wants_outwards = mode == (value > 0 ? FE_UPWARD : FE_DOWNWARD);
    const bool is_outwards = std::abs(got) > std::abs(value);
    if (wants_outwards != is_outwards) result.bits_ += wants_outwards ? 1 : -1;
    return result;
  }

#define ULPGATE_DEFINE(sign, name)                                                      \
  friend Half operator sign(Half a, Half b) { return a.wide() sign b.wide(); }          \
  friend Half& operator sign##=(Half& a, Half b) { return a = a sign b; }               \
  friend void operator sign##=(volatile Half& a, Half b) { a = Half(float{a}) sign b; } \
  friend Half __h##name(Half a, Half b) { return a sign b; }                            \
  friend Half __h##name##_rn(Half a, Half b) { return a sign b; }                       \
  friend Half __h##name##_sat(Half a, Half b) { return __saturatef(a sign b); }
  ULPGATE_HALF_ARITHMETIC(ULPGATE_DEFINE)
#undef ULPGATE_DEFINE

#define ULPGATE_DEFINE(name, test)               \
  friend bool __h##name(Half left, Half right) { \
    const float a = left, b = right;             \
    return test;                                 \
  }
  ULPGATE_HALF_COMPARISONS(ULPGATE_DEFINE)
#undef ULPGATE_DEFINE

#define ULPGATE_DEFINE(name, result) \
  friend Half h##name(Half value) {  \
    const double a = value.wide();   \
    return result;                   \
  }
  ULPGATE_HALF_FUNCTIONS(ULPGATE_DEFINE)
#undef ULPGATE_DEFINE

  friend bool operator==(Half a, Half b) { return __heq(a, b); }
  friend bool operator<(Half a, Half b) { return __hlt(a, b); }
  friend bool operator<=(Half a, Half b) { return __hle(a, b); }
  friend bool operator>(Half a, Half b) { return __hgt(a, b); }
  friend bool operator>=(Half a, Half b) { return __hge(a, b); }
  friend Half operator+(Half a) { return a; }
  friend Half operator-(Half a) { return -a.wide(); }
  friend Half& operator++(Half& a) { return a += 1; }
  friend Half& operator--(Half& a) { return a -= 1; }
  friend Half operator++(Half& a, int) { return std::exchange(a, a + Half(1)); }
  friend Half operator--(Half& a, int) { return std::exchange(a, a - Half(1)); }

  friend Half __hneg(Half a) { return -a; }
  friend Half __habs(Half a) { return std::abs(a.wide()); }
  friend bool __hisnan(Half a) { return std::isnan(a.wide()); }
  friend int __hisinf(Half a) { return std::isinf(a.wide()) ? (a.wide() > 0 ? 1 : -1) : 0; }

  // The product is exact, but the sum of bf16s may not be.
  friend Half __hfma(Half a, Half b, Half c) {
    return sum_rounded_to_odd(a.wide() * b.wide(), c.wide());
  }
  friend Half __hfma_sat(Half a, Half b, Half c) { return __saturatef(__hfma(a, b, c)); }
  friend Half __hfma_relu(Half a, Half b, Half c) { return __hmax_nan(__hfma(a, b, c), Half(0)); }

  // These drop a NaN, and +0 is above -0.
  friend Half __hmax(Half a, Half b) {
    if (a == b) return std::signbit(a.wide()) ? b : a;
    return __hisnan(b) || a > b ? Half(a.wide()) : b;
  }
  friend Half __hmin(Half a, Half b) { return -__hmax(-a, -b); }
  friend Half __hmax_nan(Half a, Half b) { return __hequ(a, b) && a != b ? a + b : __hmax(a, b); }
  friend Half __hmin_nan(Half a, Half b) { return -__hmax_nan(-a, -b); }

 private:
  static Raw<Stored> nearest(double value) {
    constexpr uint16_t cuda_nan = 0x7fff;
    return {std::isnan(value) ? cuda_nan : Stored(value).bits};
  }

  double wide() const { return float{*this}; }

  uint16_t bits_;
};

}  // namespace ulpgate::sdk::cuda_host::halves
// NOLINTEND(readability-identifier-naming, bugprone-macro-parentheses)
