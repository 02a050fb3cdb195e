#include "worker/padding.h"

#include <atomic>
#include <bit>

#include "support/loops.h"
#include "support/parallel.h"
#include "tensor/shape.h"

namespace ulpgate {
namespace {

// Where the fields of a NaN lie in the type T. Integers get the patterns of f32.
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

}  // namespace

Pattern tensor_padding(DType dtype, int64_t number, bool written, Padding padding) {
  const int mark = first_tensor_mark + static_cast<int>(number % tensor_marks);
  return with_type(dtype, [&]<class T>(T) {
    using Layout = NanLayout<T>;
    using Bits = typename Layout::Bits;
    const Bits nan = Layout::signalling(mark) | (written ? 0 : Layout::quiet);
    const Bits finite = written ? std::bit_cast<Bits>(static_cast<T>(-mark)) : Layout::huge;
    const Pattern element = padding == Padding::nans ? nan : finite;
    return element * (~Pattern{0} / static_cast<Bits>(~Bits{0}));
  });
}

double huge_padding(DType dtype) {
  return with_type(
      dtype, []<class T>(T) { return static_cast<double>(std::bit_cast<T>(NanLayout<T>::huge)); });
}

int64_t count_equal(Bytes bytes, DType dtype, Pattern pattern) {
  return with_type(dtype, [&]<class T>(T) {
    using Bits = typename NanLayout<T>::Bits;
    return count_elements<Bits>(bytes,
                                [=](Bits bits) { return bits == static_cast<Bits>(pattern); });
  });
}

Tainted count_tainted(Bytes bytes, DType dtype) {
  return with_type(dtype, [&]<class T>(T) {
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

void paint_large(Bytes bytes, Pattern pattern) {
  in_pieces(bytes, [=](Bytes piece) { paint(piece, pattern); });
}

}  // namespace ulpgate
