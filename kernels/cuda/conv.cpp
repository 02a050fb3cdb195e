// Convolutions as implicit products: the windows over an image are the columns of a matrix.
#include "cuda/contraction.h"
#include "cuda/convolution.h"

namespace ulpgate::kernels::cuda {
namespace {

// Images as [batch, group, channel, ...], and weights as [group, narrow, wide, ...].
class Grouped {
 public:
  explicit Grouped(const Convolution& convolution)
      : convolution_(convolution),
        wide_(convolution.arrays[Convolution::wide].layout.split(1, convolution.groups)),
        narrow_(convolution.arrays[Convolution::narrow].layout.split(1, convolution.groups)),
        weights_(convolution.arrays[Convolution::weights].layout.split(0, convolution.groups)) {}

  Contraction contraction(const Array& bias) const {
    if (convolution_.result == Convolution::weights) return to_weights();
    return convolution_.result == Convolution::wide ? to_image(narrow_, wide_, bias)
                                                    : to_image(wide_, narrow_, bias);
  }

 private:
  static constexpr int first_spatial = 3;

  Pointer data(Convolution::Role role) const { return convolution_.arrays[role].data; }

  static Contraction::Loops::Offsets shifting(int window, int64_t shift, Contraction::Slot slot,
                                              int64_t step) {
    Contraction::Loops::Offsets steps{};
    steps[Contraction::first_window + window] = shift;
    steps[slot] = step;
    return steps;
  }

  Contraction to_image(const Layout& from, const Layout& to, const Array& bias) const {
    const bool widens = convolution_.result == Convolution::wide;
    const int64_t bias_step = broadcast_stride(bias.layout, 0, 1);
    Contraction nest = {data(Convolution::weights),
                        data(widens ? Convolution::narrow : Convolution::wide),
                        data(convolution_.result), bias.data};
    nest.batch.add(convolution_.groups,
                   {weights_.strides[0], from.strides[1], to.strides[1], to.shape[2] * bias_step});
    nest.rows.add(to.shape[2], {weights_.strides[widens ? 2 : 1], 0, to.strides[2], bias_step});
    nest.columns.add(to.shape[0], {0, from.strides[0], to.strides[0]});
    nest.depth.add(from.shape[2], {weights_.strides[widens ? 1 : 2], from.strides[2]});
    for (int i = 0, axis = first_spatial; axis < to.rank(); ++i, ++axis) {
      // wide = narrow * stride + tap * dilation - pad, solved for the image that is read.
      const int64_t stride = convolution_.strides[i];
      const int64_t sign = widens ? -1 : 1;
      nest.windows[i] = {-sign * convolution_.pads[i], widens ? stride : 1, from.shape[axis],
                         from.strides[axis]};
      nest.columns.add(to.shape[axis],
                       shifting(i, widens ? 1 : stride, Contraction::in_y, to.strides[axis]));
      nest.depth.add(weights_.shape[axis], shifting(i, sign * convolution_.dilations[i],
                                                    Contraction::in_a, weights_.strides[axis]));
    }
    return nest;
  }

  Contraction to_weights() const {
    Contraction nest = {data(Convolution::narrow), data(Convolution::wide),
                        data(Convolution::weights)};
    nest.batch.add(convolution_.groups,
                   {narrow_.strides[1], wide_.strides[1], weights_.strides[0]});
    nest.rows.add(narrow_.shape[2], {narrow_.strides[2], 0, weights_.strides[1]});
    nest.columns.add(wide_.shape[2], {0, wide_.strides[2], weights_.strides[2]});
    nest.depth.add(wide_.shape[0], {narrow_.strides[0], wide_.strides[0]});
    for (int i = 0, axis = first_spatial; axis < wide_.rank(); ++i, ++axis) {
      nest.windows[i] = {-convolution_.pads[i], 1, wide_.shape[axis], wide_.strides[axis]};
      nest.columns.add(weights_.shape[axis], shifting(i, convolution_.dilations[i],
                                                      Contraction::in_y, weights_.strides[axis]));
      nest.depth.add(narrow_.shape[axis], shifting(i, convolution_.strides[i], Contraction::in_a,
                                                   narrow_.strides[axis]));
    }
    return nest;
  }

  const Convolution& convolution_;
  Layout wide_;
  Layout narrow_;
  Layout weights_;
};

void convolve(const Call& call) {
  const Array bias = call.has_output("y") ? input_if_given(call, "bias") : Array{};
  for (const Convolution& convolution : convolutions_of(call)) {
    contract(Grouped(convolution).contraction(bias));
  }
  if (call.has_output("dbias")) {
    const Array dy = Array::of(call.input("dy"));
    sum(call, dy, by_channel(call.output("dbias"), dy.layout.rank()));
  }
}

}  // namespace

Kernels conv_kernels() {
  return {{"conv", convolve},
          {"conv_grad", convolve},
          {"conv_transpose", convolve},
          {"conv_transpose_grad", convolve}};
}

}  // namespace ulpgate::kernels::cuda
