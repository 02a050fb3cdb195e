// The harness's view of the table of types, which it shares with the SDK.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <ulpgate/types.hpp>

#include "support/text.h"

namespace ulpgate {

using DType = sdk::Type;
using sdk::info_of;
using sdk::is_plain_float;
using sdk::name_of;
using sdk::TypeInfo;

// In the order of DType.
const Words& type_names();
// Throws InputError.
DType type_named(const std::string& name);

struct FloatFormat {
  int digits;  // significant bits, the hidden one included
  double smallest_normal;
  double largest;

  constexpr double unit_roundoff() const { return 1 / static_cast<double>(uint64_t{1} << digits); }
};

constexpr FloatFormat format_of(DType dtype) {
  return {info_of(dtype).digits, info_of(dtype).smallest_normal, info_of(dtype).largest};
}

constexpr bool is_integer(DType dtype) { return info_of(dtype).is_integer(); }
// In a Tensor, where a four-bit value has a byte to itself.
constexpr int64_t size_of(DType dtype) { return (info_of(dtype).bits + 7) / 8; }

// From here on a double, and so the reference, lacks some whole numbers.
constexpr double first_inexact = 0x1p53;

// In magnitude.
inline bool is_power_of_two(double value) {
  return std::isnormal(value) && std::bit_cast<uint64_t>(value) << 12 == 0;
}

double round_to(DType dtype, double value);
// Whether the type has this very value.
bool fits_exactly(DType dtype, double value);
// "i8, which holds the whole numbers from -128 to 127"
std::string describe_range(DType dtype);

// With every digit that the type needs to be read back.
std::string format_value(DType dtype, double value);

// The number that format_value shows, so that a stored file reads back as it was.
double as_printed(DType dtype, double value);

}  // namespace ulpgate
