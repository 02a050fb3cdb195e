// Convolutions as implicit products of matrices. A window slides over the wide image and gives the
// narrow one. Sums run over the channels and within each over the taps, with zeros for padding.
#include "gpu_model/ops.h"

namespace ulpgate::kernels::gpu_model {
namespace {

// For each pixel of one image and each tap, the other image's pixel, or -1.
using Partners = std::vector<int64_t>;

class Convolution {
 public:
  Convolution(const sdk::Call& call, const Multiplier& multiplier, const Sizes& wide,
              const Sizes& narrow)
      : multiplier_(multiplier),
        images_(wide[0]),
        groups_(call.attributes().integer("group")),
        taps_(spatial_count(call.input("w").shape())),
        wide_{wide[1] / groups_, spatial_count(wide)},
        narrow_{narrow[1] / groups_, spatial_count(narrow)} {
    find_partners(call.attributes(), wide, narrow);
  }

  void to_narrow(const Array& w, const Array& wide, Array& narrow) const {
    slide(w, wide_.channels * taps_, taps_, wide, wide_, narrow, narrow_);
  }

  void to_wide(const Array& w, const Array& narrow, Array& wide) const {
    slide(w, taps_, wide_.channels * taps_, narrow, narrow_, wide, wide_);
  }

  void to_weights(const Array& narrow, const Array& wide, Array& w) const {
    const int64_t pixels = narrow_.pixels;
    const int64_t filter = wide_.channels * taps_;
    for (int64_t group = 0; group < groups_; ++group) {
      const Lines rows = narrow.lines(narrow_.channels, [&](int64_t channel, auto put) {
        for (int64_t k = 0; k < images_ * pixels; ++k)
          put(k, plane(narrow_, k / pixels, group, channel) + k % pixels);
      });
      const Lines columns = wide.lines(filter, [&](int64_t weight, auto put) {
        for (int64_t k = 0; k < images_ * pixels; ++k) {
          const int64_t pixel = narrow_.partners[k % pixels * taps_ + weight % taps_];
          if (pixel >= 0) put(k, plane(wide_, k / pixels, group, weight / taps_) + pixel);
        }
      });
      multiply(multiplier_, rows, columns, images_ * pixels,
               [&](int64_t channel, int64_t weight, float sum) {
                 w.values[(group * narrow_.channels + channel) * filter + weight] = sum;
               });
    }
  }

 private:
  struct Side {
    int64_t channels;  // of a group
    int64_t pixels;
    Partners partners = {};
  };

  int64_t plane(const Side& side, int64_t image, int64_t group, int64_t channel) const {
    return ((image * groups_ + group) * side.channels + channel) * side.pixels;
  }

  void find_partners(const sdk::Attributes& attributes, const Sizes& wide, const Sizes& narrow) {
    const Sizes kernel = attributes.integers("kernel_shape");
    const Sizes strides = attributes.integers("strides");
    const Sizes dilations = attributes.integers("dilations");
    const Sizes pads = attributes.integers("pads");
    narrow_.partners.assign(narrow_.pixels * taps_, -1);
    wide_.partners.assign(wide_.pixels * taps_, -1);
    for (int64_t i = 0; i < std::ssize(narrow_.partners); ++i) {
      int64_t pixel = i / taps_;
      int64_t tap = i % taps_;
      int64_t partner = 0;
      bool inside = true;
      for (int64_t axis = std::ssize(kernel) - 1, step = 1; axis >= 0; --axis) {
        const int64_t at = pixel % narrow[2 + axis] * strides[axis] +
                           tap % kernel[axis] * dilations[axis] - pads[axis];
        inside = inside && at >= 0 && at < wide[2 + axis];
        partner += at * step;
        step *= wide[2 + axis];
        pixel /= narrow[2 + axis];
        tap /= kernel[axis];
      }
      if (!inside) continue;
      narrow_.partners[i] = partner;
      wide_.partners[partner * taps_ + i % taps_] = i / taps_;
    }
  }

  // The steps are those in a group's weights, of an output channel and of an input channel.
  void slide(const Array& w, int64_t output_step, int64_t input_step, const Array& x,
             const Side& from, Array& y, const Side& to) const {
    const int64_t depth = from.channels * taps_;
    for (int64_t group = 0; group < groups_; ++group) {
      const Lines filters = w.lines(to.channels, [&](int64_t channel, auto put) {
        const int64_t first = group * to.channels * depth + channel * output_step;
        for (int64_t k = 0; k < depth; ++k) put(k, first + k / taps_ * input_step + k % taps_);
      });
      const Lines patches = x.lines(images_ * to.pixels, [&](int64_t place, auto put) {
        const int64_t* const pixels = &to.partners[place % to.pixels * taps_];
        for (int64_t channel = 0; channel < from.channels; ++channel) {
          const int64_t first = plane(from, place / to.pixels, group, channel);
          for (int64_t tap = 0; tap < taps_; ++tap) {
            if (pixels[tap] >= 0) put(channel * taps_ + tap, first + pixels[tap]);
          }
        }
      });
      multiply(multiplier_, filters, patches, depth,
               [&](int64_t channel, int64_t place, float sum) {
                 y.values[plane(to, place / to.pixels, group, channel) + place % to.pixels] = sum;
               });
    }
  }

  const Multiplier& multiplier_;
  int64_t images_;
  int64_t groups_;
  int64_t taps_;
  Side wide_;
  Side narrow_;
};

}  // namespace

void convolution(const sdk::Call& call, const Multiplier& multiplier) {
  const bool transposed = call.op().starts_with("conv_transpose");
  const bool is_gradient = call.has_input("dy");
  const Array x(call, "x");
  const Array w(call, "w");
  const Sizes& of_x = x.layout.shape;
  const Sizes of_y = (is_gradient ? call.input("dy") : call.output()).shape();
  const Convolution window(call, multiplier, transposed ? of_y : of_x, transposed ? of_x : of_y);
  Sizes by_channel(of_y.size() - 1, 1);
  by_channel[0] = of_y[1];
  if (!is_gradient) {
    Array y(of_y);
    transposed ? window.to_wide(w, x, y) : window.to_narrow(w, x, y);
    add_bias(call, by_channel, y);
    return y.store(call, "y");
  }
  const Array dy(call, "dy");
  Array dx(of_x);
  Array dw(w.layout.shape);
  transposed ? window.to_narrow(w, dy, dx) : window.to_wide(w, dy, dx);
  window.to_weights(transposed ? x : dy, transposed ? dy : x, dw);
  dx.store(call, "dx");
  dw.store(call, "dw");
  store_bias_gradient(call, by_channel, dy);
}

}  // namespace ulpgate::kernels::gpu_model
