// ONNX's Conv and ConvTranspose, in one to three dimensions, and their gradients.
//
// Both relate three tensors: a wide image [batch, channels, ...], a narrow one with a value for
// each window over it, and weights [narrow channels, wide channels / groups, taps...].
// A convolution makes the narrow one; its transpose makes the wide one.
#include "ops/window.h"
#include "ops/winograd.h"
#include "reference/contraction.h"
#include "reference/rows.h"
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
  if (problem.has("bias")) problem.require_shape("bias", {out_channels});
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

  Contraction to_weights(Tensor narrow, Tensor wide) const {
    Contraction nest = {std::move(narrow), std::move(wide)};
    nest.batch = {{groups_, narrow_channels_ * in_narrow_[1], wide_channels_ * in_wide_[1],
                   narrow_channels_ * in_weights_[0]}};
    nest.rows = {{narrow_channels_, in_narrow_[1], 0, in_weights_[0]}};
    nest.columns = {{wide_channels_, 0, in_wide_[1], in_weights_[1]}};
    nest.depth = {{wide_[0], in_narrow_[0], in_wide_[0]}};
    for (size_t i = 0; i < axes_.size(); ++i) {
      const WindowAxis& axis = axes_[i];
      nest.windows.push_back({-axis.pad_begin, 1, wide_[2 + i], in_wide_[2 + i]});
      nest.columns.push_back(
          {.size = axis.taps, .y = in_weights_[2 + i], .window = i, .shift = axis.dilation});
      nest.depth.push_back(
          {.size = narrow_[2 + i], .a = in_narrow_[2 + i], .window = i, .shift = axis.stride});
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

// Any output of a convolution or of its gradient.
Reference conv_reference(const Context& context, const std::string& output, bool transposed) {
  const Problem& problem = context.problem;
  const bool forward = output == "y";
  const Shape& x = problem.shape("x");
  const Shape& y = forward ? problem.outputs.at("y").shape : problem.shape("dy");
  if (output == "dbias") {
    Axes axes = index_range(1, std::ssize(y) - 1);
    axes.front() = 0;
    return row_sums(context, "dy", axes);
  }
  const Tensor& w = context.inputs.at("w");
  const Convolution convolution(problem.attributes, transposed ? y : x, transposed ? x : y,
                                w.shape());
  if (output == "dw") {
    return contraction_reference(convolution.to_weights(context.inputs.at(transposed ? "x" : "dy"),
                                                        context.inputs.at(transposed ? "dy" : "x")),
                                 context);
  }
  const Tensor& image = context.inputs.at(forward ? "x" : "dy");
  const bool widens = forward == transposed;
  Contraction nest = widens ? convolution.to_wide(w, image) : convolution.to_narrow(w, image);
  if (forward && problem.has("bias")) nest.bias = context.inputs.at("bias");
  return with_winograd_noise(contraction_reference(std::move(nest), context), context,
                             {image, w, forward ? y : x, widens});
}

int64_t terms_per_output(const Problem& problem) {
  return problem.shape("x")[1] / problem.attributes.integer("group") *
         element_count(spatial_sizes(problem.shape("w")));
}

// An upper bound: a weight's and the bias's sums run over every pixel of the batch.
int64_t terms_per_conv_gradient(const Problem& problem) {
  const Shape& dy = problem.shape("dy");
  const int64_t pixels =
      std::max(element_count(spatial_sizes(dy)), element_count(spatial_sizes(problem.shape("x"))));
  return std::max(dy[0] * pixels, dy[1] / problem.attributes.integer("group") *
                                      element_count(spatial_sizes(problem.shape("w"))));
}

void draw_conv(CaseRng& rng, Problem& problem, bool transposed) {
  const int64_t groups = rng.pick<int64_t>({1, 1, 1, 2, 3, 8});
  const int64_t in = std::max<int64_t>(rng.size(17 / groups), 1);
  const int64_t out = std::max<int64_t>(rng.size(17 / groups), 1);
  Attributes& attributes = problem.attributes;
  Shape x = draw_windows(rng, attributes, {rng.size(2), groups * in});
  Shape w = attributes.integers("kernel_shape");
  w.insert(w.begin(), {groups * (transposed ? in : out), transposed ? out : in});
  attributes["group"] = groups;
  if (transposed) {
    std::vector<int64_t> extra;
    for (const int64_t stride : attributes.integers("strides")) {
      int64_t& size = x[2 + extra.size()];
      size = std::max<int64_t>(size / stride, 2);
      extra.push_back(rng.between(0, stride - 1));
    }
    attributes["output_padding"] = extra;
  }
  problem.add_input("x", x);
  problem.add_input("w", w);
  if (rng.one_in(2)) problem.add_input("bias", {groups * out});
}

std::vector<Op> with_gradient(bool transposed) {
  Op op = {.name = transposed ? "conv_transpose" : "conv",
           .inputs = {{"x"}, {"w"}, {"bias", true}},
           .attributes = window_attributes(),
           .shape_rule =
               [=](Problem& problem) {
                 return OutputShapes{
                     {"y", transposed ? conv_transpose_shape(problem) : conv_shape(problem)}};
               },
           .reference =
               [=](const Context& context, const std::string& output) {
                 return conv_reference(context, output, transposed);
               },
           .draw = [=](CaseRng& rng, Problem& problem) { draw_conv(rng, problem, transposed); },
           .longest_sum = terms_per_output,
           .keeps_integers = true,
           .inner_results = {partial_sums},
           .parallel_axes =
               [](const Problem& problem, const std::string& input) {
                 Axes axes(problem.shape(input).size(), mixed_axis);
                 if (input == "x") axes.front() = 0;
                 return axes;
               }};
  op.attributes.push_back(integer_attribute("group", 1));
  if (transposed) {
    op.attributes.push_back(integers_attribute("output_padding"));
    op.attributes.push_back(integers_attribute("output_shape"));
  }
  return {op, gradient_op(op, {"x", "w", "bias"}, op.reference, terms_per_conv_gradient)};
}

const RegisterOps conv(with_gradient(false));
const RegisterOps conv_transpose(with_gradient(true));

}  // namespace
}  // namespace ulpgate
