#include "reference/saturated_pairs.h"

namespace ulpgate {
namespace {

// An operand as the kernel gets it.
struct Stored {
  Stored(const Context& context, const Tensor& seen)
      : converted(context.conversion_of(seen)),
        values(converted != nullptr ? converted->stored : seen) {}

  bool is(DType dtype) const { return values.dtype() == dtype; }
  bool is_byte() const { return is(DType::u8) || is(DType::i8); }
  double scale_at(int64_t index) const {
    return converted != nullptr ? converted->scales->along(index, 1).front() : 1;
  }

  const Converted* converted;
  Tensor values;
};

}  // namespace

std::vector<double> saturation_errors(const LoopNest& nest, const Context& context,
                                      const Indices& indices) {
  std::vector<double> errors(indices.size());
  const Stored a(context, nest.a);
  const Stored b(context, nest.b);
  if (!a.is_byte() || !b.is_byte() || nest.depth.empty()) return errors;
  const bool shifts = a.is(DType::i8) && b.is(DType::i8);
  const double a_shift = shifts && context.saturation == Saturation::first_shifted ? 128 : 0;
  const double b_shift = shifts && context.saturation == Saturation::second_shifted ? 128 : 0;
  // Neighbours lie along the outermost loop: a product's inner axis, or a convolution's channels.
  const Positions terms = positions_of(nest.depth, 0, turns_of(nest.depth));
  const int64_t apart = turns_of({nest.depth.begin() + 1, nest.depth.end()});
  for (size_t i = 0; i < indices.size(); ++i) {
    const Position at = nest.position_of(indices[i]);
    const auto product = [&](int64_t k) {
      return (a.values.at(at.a + terms[k].a) + a_shift) *
             (b.values.at(nest.locate_b(at, terms[k])) + b_shift);
    };
    for (int64_t k = 0; k + apart < std::ssize(terms); ++k) {
      const int64_t in_b = nest.locate_b(at, terms[k]);
      if (k / apart % 2 != 0 || in_b < 0) continue;
      const double pair = product(k) + product(k + apart);
      errors[i] += (std::clamp<double>(pair, INT16_MIN, INT16_MAX) - pair) *
                   a.scale_at(at.a + terms[k].a) * b.scale_at(in_b);
    }
  }
  return errors;
}

}  // namespace ulpgate
