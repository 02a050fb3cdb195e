#include "onednn/epilogue.h"
#include "onednn/scales.h"
#include "onednn/window.h"

namespace ulpgate::kernels::onednn {
namespace {

struct Direct {
  using Forward = dnnl::convolution_forward;
  using Data = dnnl::convolution_backward_data;
  using Weights = dnnl::convolution_backward_weights;
  static constexpr algorithm kind = algorithm::convolution_direct;
};

struct Transposed {
  using Forward = dnnl::deconvolution_forward;
  using Data = dnnl::deconvolution_backward_data;
  using Weights = dnnl::deconvolution_backward_weights;
  static constexpr algorithm kind = algorithm::deconvolution_direct;
};

Window window_of(const Call& call) {
  Window window(call.attributes());
  if (call.attributes().has("output_padding")) {
    std::ranges::transform(window.after, call.attributes().integers("output_padding"),
                           window.after.begin(), std::minus());
  }
  return window;
}

// oneDNN's weights are [groups,] output channels, input channels, in both directions.
template <class Kind>
Value as_weights(const Call& call, Value weights) {
  const int64_t groups = call.attributes().integer("group");
  const int first = groups > 1 ? 1 : 0;
  if (groups > 1) weights.layout = weights.layout.split(0, groups);
  if (std::is_same_v<Kind, Transposed>) weights.layout = weights.layout.swapped(first, first + 1);
  return weights;
}

template <class Kind>
void convolve(const Call& call, Program& program) {
  require_scales_only_on(call, {"x", "w"});
  const Window window = window_of(call);
  const Value x = program.input(call, "x");
  const Value w = as_weights<Kind>(call, program.input(call, "w"));
  const Value y = program.output(call);
  Program::Arguments reads = {{DNNL_ARG_SRC, x}, {DNNL_ARG_WEIGHTS, w}};
  Desc bias;
  if (call.has_input("bias")) {
    bias = reads.emplace(DNNL_ARG_BIAS, program.input(call, "bias")).first->second.desc();
  }
  auto attributes = fuse_epilogue(call, program, y, reads);
  const Arrange like_weights = [&](const Layout& own) {
    // An axis of size 1 is one that all the groups share.
    const bool shared = own.shape[0] == 1 && call.attributes().integer("group") > 1;
    if (own.shape[0] > 1 && own.shape[0] != call.input("w").shape()[0])
      throw Unsupported("no blocks of output channels");
    return shared ? own.with_axis(0) : as_weights<Kind>(call, w.viewed(own)).layout;
  };
  add_scales(call, program, call.input("x"), DNNL_ARG_SRC, std::identity(), attributes, reads);
  add_scales(call, program, call.input("w"), DNNL_ARG_WEIGHTS, like_weights, attributes, reads);
  add_scales(call, program, call.output(), DNNL_ARG_DST, std::identity(), attributes, reads);
  program.add(
      describe<typename Kind::Forward>(attributes, prop_kind::forward_inference, Kind::kind,
                                       x.preferred(), w.preferred(), bias, y.preferred(),
                                       window.strides, window.gaps, window.before, window.after),
      reads, {{DNNL_ARG_DST, y}});
}

template <class Kind>
void convolve_grad(const Call& call, Program& program) {
  const Window window = window_of(call);
  const Value x = program.input(call, "x");
  const Value w = as_weights<Kind>(call, program.input(call, "w"));
  const Value dy = program.input(call, "dy");
  const Value dx = program.output(call, "dx");
  const Value dw = as_weights<Kind>(call, program.output(call, "dw"));
  Program::Arguments parameters = {{DNNL_ARG_DIFF_WEIGHTS, dw}};
  Desc dbias;
  if (call.has_output("dbias")) {
    dbias =
        parameters.emplace(DNNL_ARG_DIFF_BIAS, program.output(call, "dbias")).first->second.desc();
  }
  const auto attributes = attributes_with();
  const auto hint = describe<typename Kind::Forward>(
      attributes, prop_kind::forward_training, Kind::kind, x.preferred(), w.preferred(), dbias,
      dy.preferred(), window.strides, window.gaps, window.before, window.after);
  program.add(describe_backward<typename Kind::Data>(attributes, hint, Kind::kind, dx.preferred(),
                                                     w.preferred(), dy.preferred(), window.strides,
                                                     window.gaps, window.before, window.after),
              {{DNNL_ARG_DIFF_DST, dy}, {DNNL_ARG_WEIGHTS, w}}, {{DNNL_ARG_DIFF_SRC, dx}});
  program.add(describe_backward<typename Kind::Weights>(
                  attributes, hint, Kind::kind, x.preferred(), dw.preferred(), dbias,
                  dy.preferred(), window.strides, window.gaps, window.before, window.after),
              {{DNNL_ARG_SRC, x}, {DNNL_ARG_DIFF_DST, dy}}, parameters);
}

const Register conv({"conv"}, {convolve<Direct>, true, "", sdk::Takes::everything()});
const Register conv_transpose({"conv_transpose"}, {convolve<Transposed>, true});
const Register conv_grad({"conv_grad"}, {convolve_grad<Direct>});
const Register conv_transpose_grad({"conv_transpose_grad"}, {convolve_grad<Transposed>});

}  // namespace
}  // namespace ulpgate::kernels::onednn
