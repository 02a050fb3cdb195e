// Problems in cuDNN's terms. Each function throws Unsupported for what cuDNN cannot express.
#pragma once

#include <optional>

#include "cuda/convolution.h"
#include "cuda/math_mode.h"

namespace ulpgate::kernels::cudnn {

using cuda::Convolution;
using cuda::Math;
using sdk::Type;

// cuDNN wants at least two spatial axes.
inline Layout with_two_axes(const Layout& image) {
  for (int axis = 0; axis < image.rank(); ++axis) {
    if (image.strides[axis] < 1) throw sdk::Unsupported("cuDNN needs strides of at least 1");
  }
  return image.rank() == 3 ? image.with_axis(2) : image;
}

inline Sizes with_two_axes(Sizes list, int64_t neutral) {
  if (list.size() == 1) list.insert(list.begin(), neutral);
  return list;
}

// How many windows cuDNN finds on an axis with its pads.
inline int64_t window_count(int64_t padded_size, int64_t extent, int64_t stride) {
  return padded_size < extent ? 0 : (padded_size - extent) / stride + 1;
}

// It takes the groups from the channels of the image and the weights.
struct ConvolutionArguments {
  Convolution::Role result;
  std::array<Layout, 3> layouts;  // by role
  Sizes strides;
  Sizes dilations;
  Sizes pads_before;
  Sizes pads_after = {};
};

inline ConvolutionArguments to_arguments(const Convolution& convolution) {
  const Layout& weights = convolution.arrays[Convolution::weights].layout;
  if (weights.offset(weights.count() - 1, weights.shape) != weights.count() - 1) {
    throw sdk::Unsupported("cuDNN needs weights without gaps");
  }
  ConvolutionArguments arguments = {convolution.result,
                                    {},
                                    with_two_axes(convolution.strides, 1),
                                    with_two_axes(convolution.dilations, 1),
                                    with_two_axes(convolution.pads, 0)};
  for (size_t role = 0; role < arguments.layouts.size(); ++role) {
    arguments.layouts[role] = with_two_axes(convolution.arrays[role].layout);
  }
  for (size_t i = 0; i < arguments.strides.size(); ++i) {
    const auto size = [&](Convolution::Role role) { return arguments.layouts[role].shape[2 + i]; };
    const int64_t stride = arguments.strides[i];
    const int64_t before = arguments.pads_before[i];
    const int64_t extent = (size(Convolution::weights) - 1) * arguments.dilations[i] + 1;
    const int64_t unpadded = before + size(Convolution::wide);
    const auto fits = [&](int64_t after) {
      return window_count(unpadded + after, extent, stride) == size(Convolution::narrow);
    };
    const int64_t least =
        std::max<int64_t>((size(Convolution::narrow) - 1) * stride + extent - unpadded, 0);
    if (!fits(least)) throw sdk::Unsupported("cuDNN cannot make an output that no window reaches");
    // Most engines take only equal pads.
    arguments.pads_after.push_back(fits(before) ? before : least);
  }
  return arguments;
}

// What an engine says of its numerics.
struct Notes {
  bool tensor_cores = false;
  // Converted inputs, sums in the output's type, FFT, or Winograd on other tiles than these.
  bool beyond_any_budget = false;
  // The side of the input tile, which is t + 2 for F(t,3).
  int winograd_side = 0;
  bool nondeterministic = false;
};

// The engine's declared arithmetic, or nothing if the engine may not be used.
inline std::optional<std::string> arithmetic_of(const Notes& notes, Type type, Math math) {
  if (notes.beyond_any_budget) return std::nullopt;
  if (notes.tensor_cores && !cuda::allows_tensor_cores(type, math)) return std::nullopt;
  return notes.tensor_cores ? cuda::tensor_core_arithmetic(type) : "{}";
}

// The same for a convolution, whose engine may use Winograd's method.
inline std::optional<std::string> arithmetic_of(const Notes& notes,
                                                const ConvolutionArguments& arguments, Type type,
                                                Math math) {
  if (notes.beyond_any_budget || notes.winograd_side == 0) return arithmetic_of(notes, type, math);
  // The budget models F(t,3) on images, with the transforms in the accumulator's type.
  const Sizes& weights = arguments.layouts[Convolution::weights].shape;
  if (notes.tensor_cores || cuda::is_narrow(type) || math == Math::pedantic ||
      arguments.result == Convolution::weights ||
      Sizes(weights.begin() + 2, weights.end()) != Sizes{3, 3}) {
    return std::nullopt;
  }
  return R"({"winograd_tile": )" + std::to_string(notes.winograd_side - 2) + "}";
}

// A dense tensor as [before the axis, the axis, after it, 1]: softmax and batch norm go by channel.
inline Layout around_axis(const Sizes& shape, int axis) {
  const Layout layout = Layout::dense(shape);
  return Layout::dense({layout.slice(0, axis).count(), shape[axis],
                        layout.slice(axis + 1, layout.rank()).count(), 1});
}

struct Pooling {
  Layout x;
  Layout y;
  Sizes window;
  Sizes strides;
  Sizes pads;  // before each axis, then after each
  bool counts_pads;
};

// With one pad for each axis, which cuDNN puts on both sides.
inline Pooling to_arguments(const Pooling& pooling) {
  const size_t rank = pooling.window.size();
  for (size_t i = 0; i < rank; ++i) {
    const int64_t size = pooling.x.shape[2 + i];
    const int64_t count = pooling.y.shape[2 + i];
    const int64_t pad = pooling.pads[i];
    const int64_t overhang = (count - 1) * pooling.strides[i] + pooling.window[i] - pad - size;
    if (window_count(size + 2 * pad, pooling.window[i], pooling.strides[i]) != count ||
        (pooling.counts_pads && overhang > pooling.pads[rank + i])) {
      throw sdk::Unsupported("cuDNN pools with the same pad on both sides");
    }
    if (pad >= pooling.window[i]) throw sdk::Unsupported("cuDNN needs a pad below the window");
  }
  return {with_two_axes(pooling.x),
          with_two_axes(pooling.y),
          with_two_axes(pooling.window, 1),
          with_two_axes(pooling.strides, 1),
          with_two_axes({pooling.pads.begin(), pooling.pads.begin() + rank}, 0),
          pooling.counts_pads};
}

}  // namespace ulpgate::kernels::cudnn
