#include "faulty/window.h"

namespace ulpgate::kernels::faulty {
namespace {

const Fault swapped_pads("swapped_pads"), ignored_dilation("ignored_dilation");

}  // namespace

std::vector<Tap> window_taps(const sdk::Attributes& attributes, const Sizes& wide,
                             const Sizes& narrow) {
  const Sizes kernel = attributes.integers("kernel_shape");
  std::vector<Tap> taps = {{0, 0, 0}};
  for (size_t axis = 0; axis < kernel.size(); ++axis) {
    const int64_t stride = attributes.integers("strides")[axis];
    const int64_t dilation = ignored_dilation ? 1 : attributes.integers("dilations")[axis];
    const int64_t pad = attributes.integers("pads")[axis + (swapped_pads ? kernel.size() : 0)];
    std::vector<Tap> longer;
    for (const Tap& tap : taps) {
      for (int64_t position = 0; position < narrow[2 + axis]; ++position) {
        for (int64_t k = 0; k < kernel[axis]; ++k) {
          const int64_t at = position * stride + k * dilation - pad;
          if (at < 0 || at >= wide[2 + axis]) continue;
          longer.push_back({tap.wide * wide[2 + axis] + at,
                            tap.narrow * narrow[2 + axis] + position,
                            tap.weight * kernel[axis] + k});
        }
      }
    }
    taps = std::move(longer);
  }
  return taps;
}

}  // namespace ulpgate::kernels::faulty
