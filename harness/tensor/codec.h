// Converts between doubles and the elements of a Tensor, in loops that are compiled for each way
// of storing them.
#pragma once

#include <span>

#include "tensor/dtype.h"

namespace ulpgate {

template <class T>
struct NativeCodec {
  using Stored = T;

  double read(T stored) const { return static_cast<double>(stored); }
  T write(double value) const { return static_cast<T>(value); }
};

// The value of each byte.
const double* byte_values(DType dtype);

// For a type of one byte, and several times as fast as one value at a time.
void encode_bytes(DType dtype, std::span<const double> values, uint8_t* bytes);

template <class Bits>
struct TableCodec {
  using Stored = Bits;

  explicit TableCodec(DType dtype) : type(info_of(dtype)), values(byte_values(dtype)) {}

  double read(Bits stored) const {
    if constexpr (sizeof(Bits) == 1) return values[stored];
    return sdk::decode(type, stored);
  }
  Bits write(double value) const { return static_cast<Bits>(sdk::encode(type, value)); }

  TypeInfo type;
  const double* values;
};

// Calls `visit` with an unsigned integer of the size of one element.
template <class Visit>
decltype(auto) with_bits(DType dtype, Visit&& visit) {
  static_assert(std::ranges::all_of(sdk::type_table, [](const TypeInfo& type) {
    return type.bits <= 64 && std::has_single_bit(static_cast<unsigned>(type.bits));
  }));
  if (size_of(dtype) == 1) return visit(uint8_t{});
  if (size_of(dtype) == 2) return visit(uint16_t{});
  if (size_of(dtype) == 4) return visit(uint32_t{});
  return visit(uint64_t{});
}

template <class Visit>
decltype(auto) with_codec(DType dtype, Visit&& visit) {
  if (is_plain_float(dtype))
    return sdk::with_float_type(dtype, [&]<class T>(T) { return visit(NativeCodec<T>()); });
  return with_bits(dtype, [&]<class Bits>(Bits) { return visit(TableCodec<Bits>(dtype)); });
}

}  // namespace ulpgate
