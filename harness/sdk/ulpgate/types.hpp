// The types of tensors, for kernels and harness alike. A type is a row of `type_table`, and its
// conversions follow from that row.
#pragma once

#include <dlpack/dlpack.h>

#include <array>
#include <cfloat>
#include <stdexcept>
#include <string>
#include <ulpgate/narrow.hpp>
#include <vector>

namespace ulpgate::sdk {

// Thrown by a back end, it makes the result a skip with this reason.
struct Unsupported : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// In the order of the table.
enum class Type {
  f64,
  f32,
  f16,
  bf16,
  i32,
  f8e4m3,
  f8e5m2,
  f8e4m3fnuz,
  f8e5m2fnuz,
  f8e8m0,
  f4e2m1,
  i64,
  i8,
  u8,
  i4,
  u4,
  boolean
};

// DLPack 1.1's codes, by value: Debian 12 has the header of 0.6.
namespace dlpack_code {
constexpr uint8_t boolean = 6, e4m3fn = 10, e4m3fnuz = 11, e5m2 = 12, e5m2fnuz = 13, e8m0fnu = 14,
                  e2m1fn = 17;
#if DLPACK_MAJOR_VERSION * 100 + DLPACK_MINOR_VERSION >= 101
static_assert(boolean == kDLBool && e4m3fn == kDLFloat8_e4m3fn && e4m3fnuz == kDLFloat8_e4m3fnuz &&
              e5m2 == kDLFloat8_e5m2 && e5m2fnuz == kDLFloat8_e5m2fnuz &&
              e8m0fnu == kDLFloat8_e8m0fnu && e2m1fn == kDLFloat4_e2m1fn);
#endif
}  // namespace dlpack_code

struct TypeInfo {
  enum class Encoding {
    integer,   // two's complement, if it has a sign
    ieee,      // the highest exponent holds the infinities and NaN
    top_nan,   // no infinity; the highest magnitude is NaN
    zero_nan,  // no infinity; NaN has the place of -0
    finite     // neither
  };

  // What a kernel must make of a finite result beyond the type's range.
  enum class Overflow { infinity, saturate, unspecified };

  const char* name;
  uint8_t code;  // DLPack's
  int bits;
  Encoding encoding;
  // Significant bits, the hidden one included. With `smallest_normal` they give the gaps between
  // values, so an integer type is one whose values are all subnormal.
  int digits;
  double smallest_normal;
  double lowest;
  double largest;
  Overflow overflow;
  const char* npy;  // "V" is untyped bytes, as ml_dtypes saves what NumPy lacks

  constexpr bool is_integer() const { return encoding == Encoding::integer; }
  constexpr bool has_infinity() const { return encoding == Encoding::ieee; }
  constexpr bool has_nan() const { return !is_integer() && encoding != Encoding::finite; }
  constexpr bool has_sign() const { return lowest < 0; }
  constexpr bool has_zero() const { return lowest <= 0; }
};

inline constexpr auto type_table = [] {
  using E = TypeInfo::Encoding;
  using O = TypeInfo::Overflow;
  namespace dl = dlpack_code;
  // i64 ends at the last double that it holds.
  // clang-format off
  return std::to_array<TypeInfo>({
    {"f64",        kDLFloat,     64, E::ieee,     53, DBL_MIN,  -DBL_MAX,    DBL_MAX,       O::infinity,    "f8"},
    {"f32",        kDLFloat,     32, E::ieee,     24, FLT_MIN,  -FLT_MAX,    FLT_MAX,       O::infinity,    "f4"},
    {"f16",        kDLFloat,     16, E::ieee,     11, 0x1p-14,  -65504,      65504,         O::infinity,    "f2"},
    {"bf16",       kDLBfloat,    16, E::ieee,      8, FLT_MIN,  -0x1.fep127, 0x1.fep127,    O::infinity,    "V2"},
    {"i32",        kDLInt,       32, E::integer,  32, 0x1p31,   INT32_MIN,   INT32_MAX,     O::unspecified, "i4"},
    {"f8e4m3",     dl::e4m3fn,    8, E::top_nan,   4, 0x1p-6,   -448,        448,           O::saturate,    "V1"},
    {"f8e5m2",     dl::e5m2,      8, E::ieee,      3, 0x1p-14,  -57344,      57344,         O::saturate,    "V1"},
    {"f8e4m3fnuz", dl::e4m3fnuz,  8, E::zero_nan,  4, 0x1p-7,   -240,        240,           O::saturate,    "V1"},
    {"f8e5m2fnuz", dl::e5m2fnuz,  8, E::zero_nan,  3, 0x1p-15,  -57344,      57344,         O::saturate,    "V1"},
    {"f8e8m0",     dl::e8m0fnu,   8, E::top_nan,   1, 0x1p-127, 0x1p-127,    0x1p127,       O::saturate,    "V1"},
    {"f4e2m1",     dl::e2m1fn,    4, E::finite,    2, 1,        -6,          6,             O::saturate,    "V1"},
    {"i64",        kDLInt,       64, E::integer,  53, 0x1p52,   -0x1p63,     0x1p63 - 1024, O::unspecified, "i8"},
    {"i8",         kDLInt,        8, E::integer,   8, 128,      -128,        127,           O::saturate,    "i1"},
    {"u8",         kDLUInt,       8, E::integer,   8, 128,      0,           255,           O::saturate,    "u1"},
    {"i4",         kDLInt,        4, E::integer,   4, 8,        -8,          7,             O::saturate,    "V1"},
    {"u4",         kDLUInt,       4, E::integer,   4, 8,        0,           15,            O::saturate,    "V1"},
    {"bool",       dl::boolean,   8, E::integer,   1, 1,        0,           1,             O::saturate,    "b1"}});
  // clang-format on
}();

constexpr const TypeInfo& info_of(Type type) { return type_table[static_cast<size_t>(type)]; }
inline std::string name_of(Type type) { return info_of(type).name; }

inline std::vector<Type> all_types() {
  std::vector<Type> types(type_table.size());
  for (size_t i = 0; i < types.size(); ++i) types[i] = static_cast<Type>(i);
  return types;
}

// f64, f32, f16 and bf16: those that `with_float_type` takes, and that every plugin may be sent.
constexpr bool is_plain_float(Type type) {
  return info_of(type).overflow == TypeInfo::Overflow::infinity;
}

// Calls `visit` with a value of the C++ type that stores a plain float type.
template <class Visit>
decltype(auto) with_float_type(Type type, Visit&& visit) {
  if (type == Type::f32) return visit(float{});
  if (type == Type::f64) return visit(double{});
  if (type == Type::f16) return visit(Float16{});
  if (type == Type::bf16) return visit(BFloat16{});
  throw Unsupported("no " + name_of(type) + " kernel");
}

// The value of a bit pattern.
ULPGATE_ANYWHERE inline double decode(const TypeInfo& type, uint64_t bits) {
  if (type.is_integer()) {
    const int unused = type.has_sign() ? 64 - type.bits : 0;
    return static_cast<double>(static_cast<int64_t>(bits << unused) >> unused);
  }
  if (type.bits == 64) return std::bit_cast<double>(bits);
  const uint64_t sign = uint64_t{1} << (type.has_sign() ? type.bits - 1 : type.bits);
  const int fraction_bits = type.digits - 1;
  const uint64_t one = uint64_t{1} << fraction_bits;
  const uint64_t rest = bits & (sign - 1);
  if ((type.encoding == TypeInfo::Encoding::top_nan && rest == sign - 1) ||
      (type.encoding == TypeInfo::Encoding::zero_nan && bits == sign) ||
      (type.has_infinity() && rest > sign - one))
    return NAN;
  const uint64_t first_normal = type.has_zero() ? one : 0;
  const double magnitude =
      type.has_infinity() && rest == sign - one ? INFINITY
      : rest < first_normal ? static_cast<double>(rest) * (type.smallest_normal / one)
                            : std::bit_cast<double>(std::bit_cast<uint64_t>(type.smallest_normal) +
                                                    ((rest - first_normal) << (53 - type.digits)));
  return (bits & sign) != 0 ? -magnitude : magnitude;
}

// The bit pattern of the nearest value, with ties to even. Unless the type overflows to infinity, a
// finite value saturates. So does an infinity that the type lacks, and a NaN that it lacks is 0.
ULPGATE_ANYWHERE inline uint64_t encode(const TypeInfo& type, double value) {
  const double within = std::min(std::max(value, type.lowest), type.largest);
  if (type.is_integer()) {
    const double number = std::isnan(value) ? 0 : within;
    if (type.bits == 64) return static_cast<int64_t>(std::rint(number));
    // The sum has the rounded number in its last bits.
    return std::bit_cast<uint64_t>(number + 0x1.8p52) & ((uint64_t{1} << type.bits) - 1);
  }
  if (type.bits == 64) return std::bit_cast<uint64_t>(value);
  const uint64_t sign = uint64_t{1} << (type.has_sign() ? type.bits - 1 : type.bits);
  const uint64_t one = uint64_t{1} << (type.digits - 1);
  const uint64_t nan = type.has_infinity()                            ? sign - one / 2
                       : type.encoding == TypeInfo::Encoding::top_nan ? sign - 1
                       : type.has_nan()                               ? sign
                                                                      : 0;
  const bool overflows =
      type.overflow == TypeInfo::Overflow::infinity || (type.has_infinity() && std::isinf(value));
  const double kept = overflows ? value : within;
  const double magnitude = round_to_digits(std::abs(kept), type.digits, type.smallest_normal);
  // Beside the smallest normal, a subnormal has its fraction in the same place as the others.
  const bool subnormal = magnitude < type.smallest_normal;
  const uint64_t above =
      std::bit_cast<uint64_t>(subnormal ? magnitude + type.smallest_normal : magnitude) -
      std::bit_cast<uint64_t>(type.smallest_normal);
  const uint64_t rest = magnitude > type.largest ? sign - one
                                                 : (above >> (53 - type.digits)) +
                                                       (type.has_zero() && !subnormal ? one : 0);
  const bool negative = std::bit_cast<int64_t>(kept) < 0 &&
                        (rest != 0 || type.encoding != TypeInfo::Encoding::zero_nan);
  return std::isnan(value) ? nan : negative ? sign | rest : rest;
}

// An element's bits in memory. Four-bit values lie two to a byte, the first in the low half.
ULPGATE_ANYWHERE inline uint64_t load_bits(const TypeInfo& type, const void* data, int64_t offset) {
  const auto* bytes = static_cast<const uint8_t*>(data) + offset * type.bits / 8;
  if (type.bits < 8) return *bytes >> (offset * type.bits % 8) & ((1U << type.bits) - 1);
  uint64_t bits = 0;
  for (int i = 0; i < type.bits / 8; ++i) bits |= uint64_t{bytes[i]} << (8 * i);
  return bits;
}

// Two threads must not store into one byte at once.
ULPGATE_ANYWHERE inline void store_bits(const TypeInfo& type, void* data, int64_t offset,
                                        uint64_t bits) {
  auto* bytes = static_cast<uint8_t*>(data) + offset * type.bits / 8;
  if (type.bits < 8) {
    const int64_t shift = offset * type.bits % 8;
    const unsigned mask = ((1U << type.bits) - 1) << shift;
    *bytes = (*bytes & ~mask) | (bits << shift & mask);
  }
  for (int i = 0; i < type.bits / 8; ++i) bytes[i] = bits >> (8 * i);
}

}  // namespace ulpgate::sdk

namespace ulpgate {

// A float of one byte, beside Float16 and BFloat16.
template <sdk::Type Format>
struct Float8 {
  static constexpr sdk::Type type = Format;

  uint8_t bits;

  Float8() = default;
  explicit Float8(double value) : bits(sdk::encode(sdk::info_of(Format), value)) {}
  operator float() const { return static_cast<float>(sdk::decode(sdk::info_of(Format), bits)); }
};

}  // namespace ulpgate
