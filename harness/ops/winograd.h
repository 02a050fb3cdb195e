#pragma once

#include "reference/reference.h"

namespace ulpgate {

// A convolution of an image with weights, in either direction.
struct Filtering {
  Tensor image;
  Tensor weights;
  Shape output;
  bool widens;  // as a transposed convolution does
};

// Adds the noise of Winograd's transforms, if they are declared. They mix a whole tile of the
// image, so an output's error follows its largest neighbours and not its own terms. A convolution
// with strides or dilations has no such algorithm, and gets nothing.
Reference with_winograd_noise(Reference direct, const Context& context, const Filtering& filtering);

}  // namespace ulpgate
