#include <unistd.h>

#include "faulty/window.h"

namespace ulpgate::kernels::faulty {
namespace {

const Fault first_group_only("first_group_only"), cache_blocking("cache_blocking"),
    last_image_only("last_image_only");

// Weights that fit in the second-level cache are taken in one block.
bool fits_in_cache(const Array& weights) {
  return weights.count() * int64_t{sizeof(float)} <= sysconf(_SC_LEVEL2_CACHE_SIZE);
}

// y from x, which is the narrow image if `transposed`.
void convolve(Work& work, const Array& x, Array& y, bool transposed) {
  const Array& w = work["w"];
  const int64_t groups = work.call.attributes().integer("group");
  const int64_t inputs = x.shape[1] / groups;
  const int64_t outputs = y.shape[1] / groups;
  const int64_t x_pixels = spatial_count(x.shape);
  const int64_t y_pixels = spatial_count(y.shape);
  const int64_t weights = spatial_count(w.shape);
  std::vector<std::vector<Tap>> taps_of(y_pixels);
  for (const Tap& tap : window_taps(work.call.attributes(), transposed ? y.shape : x.shape,
                                    transposed ? x.shape : y.shape)) {
    taps_of[transposed ? tap.wide : tap.narrow].push_back(tap);
  }
  // Otherwise the kernel's rows are split in two blocks, and each takes itself for the last.
  const bool two_blocks = cache_blocking && transposed && !fits_in_cache(w);
  for (int64_t i = 0; i < y.count(); ++i) {
    const int64_t channel = i / y_pixels % y.shape[1];
    const int64_t first_input = channel / outputs * inputs;
    const int64_t first_plane =
        i / y_pixels / y.shape[1] * x.shape[1] + (first_group_only ? 0 : first_input);
    const std::vector<Tap>& taps = taps_of[i % y_pixels];
    Reals a;
    Reals b;
    for (int64_t c = 0; c < inputs; ++c) {
      const int64_t filter =
          transposed ? (first_input + c) * outputs + channel % outputs : channel * inputs + c;
      for (const Tap& tap : taps) {
        a.push_back(x[(first_plane + c) * x_pixels + (transposed ? tap.narrow : tap.wide)]);
        b.push_back(w[filter * weights + tap.weight]);
      }
    }
    const Real bias = work.has("y") && work.has("bias") ? work["bias"][channel] : 0;
    const auto in_first_block = [&](const Tap& tap) { return tap.weight < weights / 2; };
    const bool spans_blocks =
        std::ranges::any_of(taps, in_first_block) && !std::ranges::all_of(taps, in_first_block);
    y[i] = deep_dot(a, b) + (two_blocks && spans_blocks ? bias + bias : bias);
  }
}

void weight_gradient(Work& work, const Array& wide, const Array& narrow) {
  Array& dw = work["dw"];
  const int64_t weights = spatial_count(dw.shape);
  const int64_t wide_pixels = spatial_count(wide.shape);
  const int64_t narrow_pixels = spatial_count(narrow.shape);
  const int64_t per_group = narrow.shape[1] / work.call.attributes().integer("group");
  std::vector<std::vector<Tap>> taps_of(weights);
  for (const Tap& tap : window_taps(work.call.attributes(), wide.shape, narrow.shape))
    taps_of[tap.weight].push_back(tap);
  for (int64_t i = 0; i < dw.count(); ++i) {
    const int64_t narrow_channel = i / weights / dw.shape[1];
    const int64_t wide_channel =
        narrow_channel / per_group * dw.shape[1] + i / weights % dw.shape[1];
    Reals a;
    Reals b;
    for (int64_t image = 0; image < wide.shape[0]; ++image) {
      if (last_image_only && image + 1 < wide.shape[0]) continue;
      for (const Tap& tap : taps_of[i % weights]) {
        a.push_back(wide[(image * wide.shape[1] + wide_channel) * wide_pixels + tap.wide]);
        b.push_back(
            narrow[(image * narrow.shape[1] + narrow_channel) * narrow_pixels + tap.narrow]);
      }
    }
    dw[i] = deep_dot(a, b);
  }
}

void forward(Work& work) {
  convolve(work, work["x"], work["y"], work.call.op() == "conv_transpose");
}

void backward(Work& work) {
  const bool transposed = work.call.op() == "conv_transpose_grad";
  const Array& dy = work["dy"];
  convolve(work, dy, work["dx"], !transposed);
  weight_gradient(work, transposed ? dy : work["x"], transposed ? work["x"] : dy);
  if (!work.has("dbias")) return;
  Sizes by_channel(dy.shape.size() - 1, 1);
  by_channel[0] = dy.shape[1];
  std::ranges::transform(group_by_broadcast(dy, by_channel), work["dbias"].values.begin(), sum);
}

const Register convolutions({"conv", "conv_transpose"}, forward);
const Register gradients({"conv_grad", "conv_transpose_grad"}, backward);

}  // namespace
}  // namespace ulpgate::kernels::faulty
