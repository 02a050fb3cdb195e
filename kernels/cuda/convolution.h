// conv, conv_transpose and their gradients as three directions of one relation, between a wide
// image, a narrow one with a value for each window over it, and the weights.
#pragma once

#include <array>

#include "cuda/array.h"

namespace ulpgate::kernels::cuda {

struct Convolution {
  enum Role { wide, narrow, weights };

  Role result;
  std::array<Array, 3> arrays;  // by role
  int64_t groups;
  Sizes strides;
  Sizes dilations;
  Sizes pads;  // before each spatial axis; the shapes imply those after it
};

// One for a forward call; for a gradient, those of dx and dw.
inline std::vector<Convolution> convolutions_of(const Call& call) {
  const bool transposed = call.op().starts_with("conv_transpose");
  const sdk::Attributes attributes = call.attributes();
  const auto relate = [&](Convolution::Role result, const sdk::TensorView& x,
                          const sdk::TensorView& y, const sdk::TensorView& w) {
    Sizes pads = attributes.integers("pads");
    pads.resize(pads.size() / 2);
    return Convolution{result,
                       {Array::of(transposed ? y : x), Array::of(transposed ? x : y), Array::of(w)},
                       attributes.integer("group"),
                       attributes.integers("strides"),
                       attributes.integers("dilations"),
                       pads};
  };
  const Convolution::Role of_x = transposed ? Convolution::narrow : Convolution::wide;
  const Convolution::Role of_y = transposed ? Convolution::wide : Convolution::narrow;
  if (call.has_output("y")) return {relate(of_y, call.input("x"), call.output(), call.input("w"))};
  return {relate(of_x, call.output("dx"), call.input("dy"), call.input("w")),
          relate(Convolution::weights, call.input("x"), call.input("dy"), call.output("dw"))};
}

// A value for each channel, shaped to broadcast to an image of this rank.
inline Array by_channel(const sdk::TensorView& tensor, int rank) {
  Array array = Array::of(tensor);
  while (array.layout.rank() < rank - 1) array.layout = array.layout.with_axis(1);
  return array;
}

}  // namespace ulpgate::kernels::cuda
