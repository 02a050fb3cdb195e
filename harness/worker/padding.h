// The bit patterns in the memory that a kernel must write, and in the memory that it must not.
//
// What it must write starts as the poison. The padding of a buffer is its canaries and the gaps
// between its strides. A loop that runs too far reads one buffer's padding and stores the result in
// another's, and arithmetic hands a NaN's payload on, so with one NaN everywhere that store would
// change nothing. Therefore:
//
// - Each buffer's padding is a NaN with a mark of its own. The mark is the six bits after the quiet
//   bit, which all float types have and conversions keep.
// - A buffer that the kernel writes has a signalling NaN, which no arithmetic gives. That also
//   shows `y[i] += 0` past the end.
//
// A comparison can drop a NaN, or hand it on untouched: a maximum that reads too far ignores it,
// and a ReLU in place stores it back. So the call on other data has numbers in place of the NaNs: a
// huge one around what the kernel only reads, and a negative one around what it writes.
//
// Integers and one-byte floats have no NaN to spare, so any pattern may be a right answer. Their
// padding differs between the two kinds of call, and their poison has a second pattern.
#pragma once

#include "tensor/dtype.h"
#include "worker/guarded.h"

namespace ulpgate {

constexpr BitPattern each_16_bits = 0x0001000100010001;
// A NaN in every float type.
constexpr BitPattern poison = 0x7ff5 * each_16_bits;

// Libraries' own NaNs have marks near 0 and 63, and the poison's are above 42.
constexpr int first_tensor_mark = 8;
constexpr int tensor_marks = 24;
constexpr int scratch_marks = 11;

// Scratch has no type. The NaN is a signalling one as f32 and bf16, and a quiet one as f16.
constexpr BitPattern scratch_padding(int64_t number, Padding padding) {
  const int64_t mark = first_tensor_mark + tensor_marks + number % scratch_marks;
  return ((padding == Padding::nans ? 0x7f80 : 0xc300) + mark) * each_16_bits;
}

// For the tensor in the slot with this number.
BitPattern tensor_padding(DType dtype, int64_t number, bool written, Padding padding);
// The number that surrounds the inputs, or NaN if it may be an answer.
double huge_padding(DType dtype);

// An element that holds the first after one call, and the second after another, was never written.
enum class Poison { first, second };
BitPattern poison_for(DType dtype, Poison which);

// The elements that are this pattern.
int64_t count_equal(Bytes bytes, DType dtype, BitPattern pattern);

// The elements that are, or were computed from, the poison and any tensor's padding. Only a plain
// float type shows that.
struct Tainted {
  int64_t by_poison = 0;
  int64_t by_padding = 0;
};

Tainted count_tainted(Bytes bytes, DType dtype);

// As `paint`, on all cores: the first touch of a page is the costly one.
void paint_large(Bytes bytes, BitPattern pattern);

}  // namespace ulpgate
