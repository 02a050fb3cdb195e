#include "tensor/codec.h"

#include <mutex>

#include "support/loops.h"

namespace ulpgate {
namespace {

// A double's sign, exponent and four more bits, and whether any later one is set, decide how it
// rounds to a type of at most four digits.
constexpr int dropped_bits = 48;
constexpr int most_digits_by_table = 52 - dropped_bits;

size_t rounding_class(double value) {
  const auto bits = std::bit_cast<uint64_t>(value);
  return bits >> dropped_bits << 1 | (bits << (64 - dropped_bits) != 0 ? 1 : 0);
}

const std::vector<uint8_t>& bytes_by_class(DType dtype) {
  static std::array<std::once_flag, sdk::type_table.size()> made;
  static std::array<std::vector<uint8_t>, sdk::type_table.size()> tables;
  std::vector<uint8_t>& table = tables[static_cast<size_t>(dtype)];
  std::call_once(made[static_cast<size_t>(dtype)], [&] {
    for (uint64_t i = 0; i < uint64_t{2} << (64 - dropped_bits); ++i)
      table.push_back(
          encode(info_of(dtype), std::bit_cast<double>(i >> 1 << dropped_bits | (i & 1))));
  });
  return table;
}

template <size_t Row>
void encode_row(std::span<const double> values, uint8_t* bytes) {
  if constexpr (sdk::type_table[Row].digits <= most_digits_by_table) {
    const uint8_t* table = bytes_by_class(static_cast<DType>(Row)).data();
    for (const double value : values) *bytes++ = table[rounding_class(value)];
  } else if constexpr (sdk::type_table[Row].bits <= 8) {
    // With the row as a constant, the loop has no branches left, and is vectorised.
    for_each_index(values.size(), [source = values.data(), bytes](size_t i) {
      bytes[i] = static_cast<uint8_t>(encode(sdk::type_table[Row], source[i]));
    });
  }
}

}  // namespace

void encode_bytes(DType dtype, std::span<const double> values, uint8_t* bytes) {
  static constexpr auto encoders = []<size_t... Rows>(std::index_sequence<Rows...>) {
    return std::array{encode_row<Rows>...};
  }
  (std::make_index_sequence<sdk::type_table.size()>());
  encoders[static_cast<size_t>(dtype)](values, bytes);
}

const double* byte_values(DType dtype) {
  static const auto tables = [] {
    std::array<std::array<double, 256>, sdk::type_table.size()> all = {};
    for (size_t row = 0; row < all.size(); ++row) {
      const TypeInfo& type = sdk::type_table[row];
      for (int bits = 0; type.bits <= 8 && bits < 1 << type.bits; ++bits)
        all[row][bits] = sdk::decode(type, bits);
    }
    return all;
  }();
  return tables[static_cast<size_t>(dtype)].data();
}

}  // namespace ulpgate
