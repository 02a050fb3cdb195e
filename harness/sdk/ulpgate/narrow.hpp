// The 16-bit float types, for kernels and harness alike. Conversions round to nearest even.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>

// For functions that CUDA kernels may call too, which takes nvcc's --expt-relaxed-constexpr.
#ifdef __CUDACC_RELAXED_CONSTEXPR__
#define ULPGATE_ANYWHERE __host__ __device__
#else
#define ULPGATE_ANYWHERE
#endif

namespace ulpgate {

// Rounds to `digits` significant bits, with gradual underflow below `smallest_normal`.
// For formats no wider than f32, whose overflow is left to the caller.
ULPGATE_ANYWHERE inline double round_to_digits(double value, int digits, double smallest_normal) {
  constexpr uint64_t exponent_bits = 0x7ff0000000000000;
  const auto binade = std::bit_cast<double>(std::bit_cast<uint64_t>(value) & exponent_bits);
  // Beside this number, a double has just the wanted bits of the value left.
  const double shifter = std::min(std::max(binade, smallest_normal), 0x1p128) *
                         static_cast<double>(uint64_t{1} << (53 - digits));
  return std::copysign((std::abs(value) + shifter) - shifter, value);
}

struct BFloat16 {
  uint16_t bits;

  BFloat16() = default;
  explicit BFloat16(double value)
      : bits(std::bit_cast<uint32_t>(static_cast<float>(round_to_digits(value, 8, 0x1p-126))) >>
             16) {}
  operator float() const { return std::bit_cast<float>(uint32_t{bits} << 16); }
};

struct Float16 {
  uint16_t bits;

  Float16() = default;
  explicit Float16(double value) {
    const double magnitude = std::abs(round_to_digits(value, 11, 0x1p-14));
    const uint32_t finite = magnitude < 0x1p-14
                                ? static_cast<uint32_t>(magnitude * 0x1p24)
                                : (std::bit_cast<uint64_t>(magnitude) >> 42) - (1008 << 10);
    const uint32_t sign = (std::bit_cast<uint64_t>(value) >> 48) & 0x8000;
    bits = sign | (std::isnan(value) ? 0x7e00 : magnitude > 65504 ? 0x7c00 : finite);
  }
  operator float() const {
    const uint32_t rest = bits & 0x7fffU;
    const float magnitude =
        rest < 0x400 ? static_cast<float>(rest) * 0x1p-24F
                     : std::bit_cast<float>((rest << 13) + ((rest < 0x7c00 ? 112U : 224U) << 23));
    return (bits & 0x8000) != 0 ? -magnitude : magnitude;
  }
};

}  // namespace ulpgate
