// cuda-host's stand-in for the toolkit's header: E4M3 and E5M2, alone, in pairs and in fours.
#pragma once

#include <cuda_bf16.h>

#include <ulpgate/types.hpp>

// NOLINTBEGIN(readability-identifier-naming): these are CUDA's names.
enum __nv_saturation_t { __NV_NOSAT, __NV_SATFINITE };
enum __nv_fp8_interpretation_t { __NV_E4M3, __NV_E5M2 };
using __nv_fp8_storage_t = unsigned char;
using __nv_fp8x2_storage_t = unsigned short;
using __nv_fp8x4_storage_t = unsigned;

namespace ulpgate::sdk::cuda_host::halves {

constexpr const TypeInfo& fp8_info(__nv_fp8_interpretation_t format) {
  return info_of(format == __NV_E4M3 ? Type::f8e4m3 : Type::f8e5m2);
}

inline uint8_t to_fp8(double value, __nv_saturation_t saturation,
                      __nv_fp8_interpretation_t format) {
  constexpr uint8_t nan = 0x7f, infinity = 0x7c, sign = 0x80;
  const TypeInfo& type = fp8_info(format);
  if (std::isnan(value)) return nan;
  const double rounded = round_to_digits(value, type.digits, type.smallest_normal);
  if (saturation == __NV_NOSAT && std::abs(rounded) > type.largest) {
    return (format == __NV_E4M3 ? nan : infinity) | (value < 0 ? sign : 0);
  }
  return static_cast<uint8_t>(encode(type, std::clamp(value, type.lowest, type.largest)));
}

inline float from_fp8(unsigned bits, __nv_fp8_interpretation_t format) {
  return static_cast<float>(decode(fp8_info(format), bits & 0xff));
}

template <__nv_fp8_interpretation_t Format>
struct Fp8 {
  __nv_fp8_storage_t __x;

  Fp8() = default;
  explicit Fp8(double value) : __x(to_fp8(value, __NV_SATFINITE, Format)) {}
  template <class Number>
  requires std::is_constructible_v<Number, float>
  explicit operator Number() const { return static_cast<Number>(from_fp8(__x, Format)); }
};

template <__nv_fp8_interpretation_t Format>
struct Fp8Pair {
  __nv_fp8x2_storage_t __x;

  Fp8Pair() = default;
  // From float2, double2, __half2 or __nv_bfloat162.
  template <class Two>
  explicit Fp8Pair(const Two& two) : __x(Fp8<Format>(two.x).__x | Fp8<Format>(two.y).__x << 8) {}
  explicit operator float2() const { return {from_fp8(__x, Format), from_fp8(__x >> 8, Format)}; }
  explicit operator __half2() const { return __float22half2_rn(operator float2()); }
};

template <__nv_fp8_interpretation_t Format>
struct Fp8Four {
  __nv_fp8x4_storage_t __x;

  Fp8Four() = default;
  template <class Two>
  Fp8Four(const Two& low, const Two& high)
      : __x(Fp8Pair<Format>(low).__x | unsigned{Fp8Pair<Format>(high).__x} << 16) {}
  template <class Four>
  explicit Fp8Four(const Four& four) : Fp8Four(double2{four.x, four.y}, double2{four.z, four.w}) {}
  explicit operator float4() const {
    return {from_fp8(__x, Format), from_fp8(__x >> 8, Format), from_fp8(__x >> 16, Format),
            from_fp8(__x >> 24, Format)};
  }
};

}  // namespace ulpgate::sdk::cuda_host::halves

using __nv_fp8_e4m3 = ulpgate::sdk::cuda_host::halves::Fp8<__NV_E4M3>;
using __nv_fp8_e5m2 = ulpgate::sdk::cuda_host::halves::Fp8<__NV_E5M2>;
using __nv_fp8x2_e4m3 = ulpgate::sdk::cuda_host::halves::Fp8Pair<__NV_E4M3>;
using __nv_fp8x2_e5m2 = ulpgate::sdk::cuda_host::halves::Fp8Pair<__NV_E5M2>;
using __nv_fp8x4_e4m3 = ulpgate::sdk::cuda_host::halves::Fp8Four<__NV_E4M3>;
using __nv_fp8x4_e5m2 = ulpgate::sdk::cuda_host::halves::Fp8Four<__NV_E5M2>;

#define ULPGATE_TO_FP8(one_name, One, two_name, Two)                                              \
  inline __nv_fp8_storage_t __nv_cvt_##one_name##_to_fp8(One a, __nv_saturation_t saturation,     \
                                                         __nv_fp8_interpretation_t format) {      \
    return ulpgate::sdk::cuda_host::halves::to_fp8(a, saturation, format);                        \
  }                                                                                               \
  inline __nv_fp8x2_storage_t __nv_cvt_##two_name##_to_fp8x2(Two a, __nv_saturation_t saturation, \
                                                             __nv_fp8_interpretation_t format) {  \
    return __nv_cvt_##one_name##_to_fp8(a.x, saturation, format) |                                \
           __nv_cvt_##one_name##_to_fp8(a.y, saturation, format) << 8;                            \
  }
ULPGATE_TO_FP8(double, double, double2, double2)
ULPGATE_TO_FP8(float, float, float2, float2)
ULPGATE_TO_FP8(halfraw, __half, halfraw2, __half2)
ULPGATE_TO_FP8(bfloat16raw, __nv_bfloat16, bfloat16raw2, __nv_bfloat162)
#undef ULPGATE_TO_FP8

inline __half_raw __nv_cvt_fp8_to_halfraw(__nv_fp8_storage_t a, __nv_fp8_interpretation_t format) {
  return __half(ulpgate::sdk::cuda_host::halves::from_fp8(a, format));
}

inline __half2_raw __nv_cvt_fp8x2_to_halfraw2(__nv_fp8x2_storage_t a,
                                              __nv_fp8_interpretation_t format) {
  return {__nv_cvt_fp8_to_halfraw(a & 0xff, format).x, __nv_cvt_fp8_to_halfraw(a >> 8, format).x};
}
// NOLINTEND(readability-identifier-naming)
