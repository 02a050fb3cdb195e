#include "ops/winograd.h"

#include <algorithm>

#include "ops/window.h"

namespace ulpgate {
namespace {

// For each output pixel and channel of the image, the largest square within a tile's reach.
std::vector<double> largest_squares(const Filtering& filtering, const std::vector<WindowAxis>& axes,
                                    int64_t tile) {
  Shape shape = filtering.image.shape();
  std::vector<double> squares = filtering.image.gather(index_range(0, filtering.image.count()));
  for (double& value : squares) value *= value;
  for (size_t i = 0; i < axes.size(); ++i) {
    const int64_t size = std::exchange(shape[2 + i], filtering.output[2 + i]);
    const int64_t step = dense_strides(shape)[2 + i];
    const int64_t pad = filtering.widens ? axes[i].taps - 1 - axes[i].pad_begin : axes[i].pad_begin;
    std::vector<double> widest(element_count(shape));
    for (int64_t index = 0; index < std::ssize(widest); ++index) {
      const int64_t first = index / step % shape[2 + i] - pad;
      const int64_t line = index / step / shape[2 + i] * size * step + index % step;
      const int64_t end = std::min(size, first + axes[i].taps + tile - 1);
      for (int64_t at = std::max<int64_t>(0, first + 1 - tile); at < end; ++at) {
        widest[index] = std::max(widest[index], squares[line + at * step]);
      }
    }
    squares = std::move(widest);
  }
  return squares;
}

std::vector<double> filter_squares(const Tensor& weights) {
  std::vector<double> sums(weights.shape()[0] * weights.shape()[1]);
  for (int64_t i = 0; i < weights.count(); ++i)
    sums[i / (weights.count() / std::ssize(sums))] += square(weights.at(i));
  return sums;
}

}  // namespace

Reference with_winograd_noise(Reference direct, const Context& context,
                              const Filtering& filtering) {
  const int64_t tile = context.model.arithmetic.winograd_tile;
  const std::vector<WindowAxis> axes = window_axes(context.problem.attributes);
  const auto is_plain = [](const WindowAxis& axis) { return axis.stride * axis.dilation == 1; };
  const auto slides = [](const WindowAxis& axis) { return axis.taps > 1; };
  if (tile == 0 || !std::ranges::all_of(axes, is_plain) || std::ranges::none_of(axes, slides))
    return direct;
  const int64_t groups = context.problem.attributes.integer("group");
  const int64_t inputs = filtering.image.shape()[1] / groups;
  const int64_t outputs = filtering.output[1] / groups;
  const int64_t pixels = element_count(spatial_sizes(filtering.output));
  const double growth = tile == 2 ? 1 : tile == 4 ? 4 : 8;
  const double roundoff = accumulator_format(context.model.accumulator).unit_roundoff();
  const auto image = std::make_shared<std::vector<double>>(largest_squares(filtering, axes, tile));
  const auto filters = std::make_shared<std::vector<double>>(filter_squares(filtering.weights));
  return followed_by(
      std::move(direct), [=, widens = filtering.widens](const Indices& at, const Noisy& sums) {
        std::vector<double> variances;
        for (const int64_t index : at) {
          const int64_t channel = index / pixels % (groups * outputs);
          const int64_t first_plane = index / pixels / outputs * inputs;
          double power = 0;
          for (int64_t c = 0; c < inputs; ++c) {
            const int64_t filter =
                widens ? (channel / outputs * inputs + c) * outputs + channel % outputs
                       : channel * inputs + c;
            power += (*image)[(first_plane + c) * pixels + index % pixels] * (*filters)[filter];
          }
          variances.push_back(square(growth * roundoff) * static_cast<double>(inputs + 9) * power);
        }
        return with_more_noise(sums, variances);
      });
}

}  // namespace ulpgate
