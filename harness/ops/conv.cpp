// ONNX's Conv and ConvTranspose, in one to three dimensions.
//
// Both relate three tensors: a wide image [batch, channels, ...], a narrow one with a value for
// each window over it, and weights [narrow channels, wide channels / groups, taps...].
// A convolution makes the narrow one; its transpose makes the wide one.
#include "ops/contraction.h"
#include "ops/op.h"
#include "ops/window.h"
#include "support/error.h"

namespace ulpgate {
namespace {

// Checks what both directions share, and returns the output's [batch, channels].
Shape leading_sizes(Problem& problem, bool transposed) {
  const Shape& x = problem.shape("x");
  const Shape& w = problem.shape("w");
  spatial_sizes(x);
  if (w.size() != x.size()) reject("w must have the rank of x");
  complete_window(problem.attributes, spatial_sizes(w));
  const int64_t groups = problem.attributes.integer("group");
  if (groups < 1 || groups > (1 << 20) || w[0] % groups != 0) {
    reject("group is {}; it must be from 1 to 2^20, and divide w's first size", groups);
  }
  const int64_t in_channels = transposed ? w[0] : w[1] * groups;
  const int64_t out_channels = transposed ? w[1] * groups : w[0];
  if (x[1] != in_channels) {
    reject("x has {}, and w in {} expects {}", counted(x[1], "channel"), counted(groups, "group"),
           in_channels);
  }
  if (problem.has("bias") && problem.shape("bias") != Shape{out_channels}) {
    reject("the bias must have the shape [{}]", out_channels);
  }
  return {x[0], out_channels};
}

Shape conv_shape(Problem& problem) {
  Shape shape = leading_sizes(problem, false);
  std::ranges::copy(count_windows(problem.attributes, spatial_sizes(problem.shape("x"))),
                    std::back_inserter(shape));
  return shape;
}

Shape conv_transpose_shape(Problem& problem) {
  Shape shape = leading_sizes(problem, true);
  Attributes& attributes = problem.attributes;
  const Shape sizes = spatial_sizes(problem.shape("x"));
  const auto extra = require_list(attributes, "output_padding", sizes.size(), 0, 0);
  Shape unpadded;
  Shape wanted;
  for (const WindowAxis& axis : window_axes(attributes)) {
    const size_t i = unpadded.size();
    unpadded.push_back((sizes[i] - 1) * axis.stride + axis.extent() + extra[i]);
    wanted.push_back(attributes.text("auto_pad").starts_with("SAME")
                         ? sizes[i] * axis.stride
                         : unpadded[i] - axis.pad_begin - axis.pad_end);
    if (wanted[i] < 0 && sizes[i] > 0) reject("the pads are wider than the output");
    wanted[i] = std::max<int64_t>(wanted[i], 0);
  }
  const bool given = attributes.contains("output_shape");
  if (given) wanted = require_list(attributes, "output_shape", sizes.size(), 0, 0);
  if (given || attributes.text("auto_pad").starts_with("SAME")) {
    std::ranges::transform(unpadded, wanted, unpadded.begin(), std::minus());
    set_pads(attributes, unpadded);
  }
  attributes.erase("auto_pad");
  attributes.erase("output_shape");
  std::ranges::copy(wanted, std::back_inserter(shape));
  return shape;
}

// The sizes and dense steps of the three tensors.
class Convolution {
 public:
  Convolution(const Attributes& attributes, Shape wide, Shape narrow, const Shape& weights)
      : axes_(window_axes(attributes)),
        groups_(attributes.integer("group")),
        wide_(std::move(wide)),
        narrow_(std::move(narrow)),
        in_wide_(dense_strides(wide_)),
        in_narrow_(dense_strides(narrow_)),
        in_weights_(dense_strides(weights)),
        wide_channels_(wide_[1] / groups_),
        narrow_channels_(narrow_[1] / groups_) {}

  Contraction to_narrow(Tensor weights, Tensor wide) const {
    Contraction nest = {std::move(weights), std::move(wide)};
    nest.batch = {{groups_, narrow_channels_ * in_weights_[0], wide_channels_ * in_wide_[1],
                   narrow_channels_ * in_narrow_[1], narrow_channels_}};
    nest.rows = {{narrow_channels_, in_weights_[0], 0, in_narrow_[1], 1}};
    nest.columns = {{wide_[0], 0, in_wide_[0], in_narrow_[0]}};
    nest.depth = {{wide_channels_, in_weights_[1], in_wide_[1]}};
    for (size_t i = 0; i < axes_.size(); ++i) {
      const WindowAxis& axis = axes_[i];
      nest.windows.push_back({-axis.pad_begin, 1, wide_[2 + i], in_wide_[2 + i]});
      nest.columns.push_back(
          {.size = narrow_[2 + i], .y = in_narrow_[2 + i], .window = i, .shift = axis.stride});
      nest.depth.push_back(
          {.size = axis.taps, .a = in_weights_[2 + i], .window = i, .shift = axis.dilation});
    }
    return nest;
  }

  Contraction to_wide(Tensor weights, Tensor narrow) const {
    Contraction nest = {std::move(weights), std::move(narrow)};
    nest.batch = {{groups_, narrow_channels_ * in_weights_[0], narrow_channels_ * in_narrow_[1],
                   wide_channels_ * in_wide_[1], wide_channels_}};
    nest.rows = {{wide_channels_, in_weights_[1], 0, in_wide_[1], 1}};
    nest.columns = {{wide_[0], 0, in_narrow_[0], in_wide_[0]}};
    nest.depth = {{narrow_channels_, in_weights_[0], in_narrow_[1]}};
    for (size_t i = 0; i < axes_.size(); ++i) {
      const WindowAxis& axis = axes_[i];
      nest.windows.push_back({axis.pad_begin, axis.stride, narrow_[2 + i], in_narrow_[2 + i]});
      nest.columns.push_back({.size = wide_[2 + i], .y = in_wide_[2 + i], .window = i, .shift = 1});
      nest.depth.push_back(
          {.size = axis.taps, .a = in_weights_[2 + i], .window = i, .shift = -axis.dilation});
    }
    return nest;
  }

 private:
  std::vector<WindowAxis> axes_;
  int64_t groups_;
  Shape wide_;
  Shape narrow_;
  Strides in_wide_;
  Strides in_narrow_;
  Strides in_weights_;
  // In each group.
  int64_t wide_channels_;
  int64_t narrow_channels_;
};

Reference forward(const Context& context, bool transposed) {
  const Problem& problem = context.problem;
  const Tensor& x = context.inputs.at("x");
  const Tensor& w = context.inputs.at("w");
  const Shape& y = problem.outputs.at("y").shape;
  Contraction nest = transposed
                         ? Convolution(problem.attributes, y, x.shape(), w.shape()).to_wide(w, x)
                         : Convolution(problem.attributes, x.shape(), y, w.shape()).to_narrow(w, x);
  if (problem.has("bias")) nest.bias = context.inputs.at("bias");
  return contraction_reference(std::move(nest), context.model);
}

Op convolution(bool transposed) {
  std::vector<AttributeSpec> attributes = window_attributes();
  attributes.push_back(integer_attribute("group", 1));
  if (transposed) {
    attributes.push_back(integers_attribute("output_padding"));
    attributes.push_back(integers_attribute("output_shape"));
  }
  return {
      .name = transposed ? "conv_transpose" : "conv",
      .inputs = {{"x"}, {"w"}, {"bias", true}},
      .attributes = attributes,
      .shape_rule =
          [=](Problem& problem) {
            return OutputShapes{
                {"y", transposed ? conv_transpose_shape(problem) : conv_shape(problem)}};
          },
      .reference = [=](const Context& context, auto&) { return forward(context, transposed); },
      .longest_sum =
          [](const Problem& problem) {
            return problem.shape("x")[1] / problem.attributes.integer("group") *
                   element_count(spatial_sizes(problem.shape("w")));
          },
  };
}

const RegisterOp conv(convolution(false));
const RegisterOp conv_transpose(convolution(true));

}  // namespace
}  // namespace ulpgate
