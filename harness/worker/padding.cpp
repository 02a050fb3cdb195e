#include "worker/padding.h"

#include <atomic>
#include <bit>

#include "support/loops.h"
#include "support/parallel.h"
#include "tensor/codec.h"
#include "tensor/shape.h"

namespace ulpgate {
namespace {

// Where the fields of a NaN lie in the type T.
template <class T>
struct NanLayout {
  using Bits = std::conditional_t<sizeof(T) == 2, uint16_t,
                                  std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>>;

  static constexpr int fraction_bits = sizeof(T) == 8               ? 52
                                       : sizeof(T) == 4             ? 23
                                       : std::is_same_v<T, Float16> ? 10
                                                                    : 7;
  static constexpr int mark_shift = fraction_bits - 7;
  static constexpr Bits magnitude = static_cast<Bits>(~Bits{0}) >> 1;
  static constexpr Bits quiet = Bits{1} << (fraction_bits - 1);
  // Where there is room, these low bits tell our NaNs from any that a user's data may hold.
  static constexpr Bits signature = sizeof(T) > 2 ? 0x7ff5 : 0;

  static constexpr Bits infinity = magnitude >> fraction_bits << fraction_bits;
  // Not the largest number, which is what saturation gives.
  static constexpr Bits huge = infinity - 3;

  static constexpr Bits signalling(int mark) {
    return infinity | static_cast<Bits>(mark) << mark_shift | signature;
  }

  static constexpr bool is_poison(Bits bits) {
    return ((bits & magnitude) | quiet) == (static_cast<Bits>(poison) | quiet);
  }

  static constexpr bool is_padding(Bits bits) {
    const auto marks =
        static_cast<Bits>((bits & magnitude & ~quiet) - signalling(first_tensor_mark));
    return marks < Bits{tensor_marks} << mark_shift && marks % (Bits{1} << mark_shift) == 0;
  }
};

void in_pieces(Bytes bytes, const std::function<void(Bytes)>& visit) {
  constexpr int64_t piece = 4 << 20;
  parallel_for(divide_up(std::ssize(bytes), piece), [&](int64_t i) {
    visit(bytes.subspan(i * piece, std::min(piece, std::ssize(bytes) - i * piece)));
  });
}

template <class Bits, class Test>
int64_t count_elements(Bytes bytes, Test test) {
  std::atomic<int64_t> total = 0;
  in_pieces(bytes, [&](Bytes piece) {
    total += count_where(piece.size() / sizeof(Bits),
                         [test, values = reinterpret_cast<const Bits*>(piece.data())](size_t i) {
                           return test(values[i]);
                         });
  });
  return total;
}

constexpr BitPattern each_byte = 0x0101010101010101;

BitPattern nan_bytes(const TypeInfo& type) { return sdk::encode(type, NAN) * each_byte; }

// Neither half of a byte is zero, as either may be an element.
BitPattern narrow_padding(const TypeInfo& type, int mark, bool written, Padding padding) {
  const bool first = padding == Padding::nans;
  if (!written && first && type.has_nan()) return nan_bytes(type);
  const int high = written ? (first ? 0xa0 : 0xc0) : (first ? 0x60 : 0x70);
  return (high + 1 + (mark + (first ? 0 : 3)) % 7) * each_byte;
}

}  // namespace

BitPattern tensor_padding(DType dtype, int64_t number, bool written, Padding padding) {
  const int mark = first_tensor_mark + static_cast<int>(number % tensor_marks);
  if (size_of(dtype) == 1) return narrow_padding(info_of(dtype), mark, written, padding);
  // As wide integers, the patterns of f32 are huge.
  return sdk::with_float_type(is_integer(dtype) ? DType::f32 : dtype, [&]<class T>(T) {
    using Layout = NanLayout<T>;
    using Bits = typename Layout::Bits;
    const Bits nan = Layout::signalling(mark) | (written ? 0 : Layout::quiet);
    const Bits finite = written ? std::bit_cast<Bits>(static_cast<T>(-mark)) : Layout::huge;
    const BitPattern element = padding == Padding::nans ? nan : finite;
    return element * (~BitPattern{0} / static_cast<Bits>(~Bits{0}));
  });
}

double huge_padding(DType dtype) {
  if (!is_plain_float(dtype)) return NAN;
  return sdk::with_float_type(
      dtype, []<class T>(T) { return static_cast<double>(std::bit_cast<T>(NanLayout<T>::huge)); });
}

BitPattern poison_for(DType dtype, Poison which) {
  const TypeInfo& type = info_of(dtype);
  const BitPattern used_bits = type.bits < 8 ? ((1 << type.bits) - 1) * each_byte : ~BitPattern{0};
  // As i8 or u8, few answers are this far out. It is no bool.
  const BitPattern narrow = type.has_nan() ? nan_bytes(type) : 0x89 * each_byte;
  const BitPattern first = size_of(dtype) == 1 ? narrow : poison;
  return (which == Poison::first ? first : first ^ 0x6f * each_byte) & used_bits;
}

int64_t count_equal(Bytes bytes, DType dtype, BitPattern pattern) {
  return with_bits(dtype, [&]<class Bits>(Bits) {
    return count_elements<Bits>(bytes,
                                [=](Bits bits) { return bits == static_cast<Bits>(pattern); });
  });
}

Tainted count_tainted(Bytes bytes, DType dtype) {
  if (!is_plain_float(dtype)) return {};
  return sdk::with_float_type(dtype, [&]<class T>(T) {
    using Layout = NanLayout<T>;
    using Bits = typename Layout::Bits;
    // One pass clears an output without NaNs.
    const auto is_nan = [](Bits bits) {
      return (bits & Layout::magnitude) > Layout::signalling(0);
    };
    if (count_elements<Bits>(bytes, is_nan) == 0) return Tainted();
    return Tainted{count_elements<Bits>(bytes, Layout::is_poison),
                   count_elements<Bits>(bytes, Layout::is_padding)};
  });
}

void paint_large(Bytes bytes, BitPattern pattern) {
  in_pieces(bytes, [=](Bytes piece) { paint(piece, pattern); });
}

}  // namespace ulpgate
