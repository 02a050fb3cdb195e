#include "onednn/epilogue.h"
#include "onednn/window.h"

namespace ulpgate::kernels::onednn {
namespace {

algorithm pool_kind(const Call& call) {
  if (call.op().starts_with("max")) return algorithm::pooling_max;
  return call.attributes().flag("count_include_pad") ? algorithm::pooling_avg_include_padding
                                                     : algorithm::pooling_avg_exclude_padding;
}

// oneDNN has no ceil_mode: a last window that hangs over the end gets more padding.
Window window_of(const Call& call, const Sizes& x, const Sizes& y) {
  Window window(call.attributes());
  for (size_t i = 0; i < window.kernel.size() && call.attributes().flag("ceil_mode"); ++i) {
    const int64_t reach =
        (y[2 + i] - 1) * window.strides[i] + (window.kernel[i] - 1) * (window.gaps[i] + 1) + 1;
    const int64_t needed = reach - x[2 + i] - window.before[i];
    if (needed > window.after[i] && pool_kind(call) == algorithm::pooling_avg_include_padding) {
      throw Unsupported("no ceil_mode with count_include_pad");
    }
    window.after[i] = std::max<int64_t>(needed, 0);
  }
  return window;
}

auto add_pool(const Call& call, Program& program, prop_kind purpose, const Value& y) {
  const Value x = program.input(call, "x");
  const Window window = window_of(call, x.layout.shape, y.layout.shape);
  Program::Arguments reads = {{DNNL_ARG_SRC, x}};
  const auto attributes = fuse_epilogue(call, program, y, reads);
  auto primitive =
      describe<Pooling>(attributes, purpose, pool_kind(call), x.channels_last(), y.preferred(),
                        window.strides, window.kernel, window.gaps, window.before, window.after);
  program.add(primitive, reads, {{DNNL_ARG_DST, y}});
  return primitive;
}

void pool(const Call& call, Program& program) {
  add_pool(call, program, prop_kind::forward_inference, program.output(call));
}

// The forward pass leaves each window's winner in the workspace.
void pool_grad(const Call& call, Program& program) {
  const Value dy = program.input(call, "dy");
  const Value dx = program.output(call, "dx");
  Value y = program.temporary(dy.layout.shape, dy.type);
  y.any_layout = true;
  const auto hint = add_pool(call, program, prop_kind::forward_training, y);
  const Window window = window_of(call, dx.layout.shape, dy.layout.shape);
  program.add(describe_backward<PoolingBackward>(
                  attributes_with(), hint, pool_kind(call), dx.channels_last(), dy.channels_last(),
                  window.strides, window.kernel, window.gaps, window.before, window.after),
              {{DNNL_ARG_DIFF_DST, dy}}, {{DNNL_ARG_DIFF_SRC, dx}});
}

const Register pools({"max_pool", "average_pool"}, {pool, true});
const Register pool_grads({"max_pool_grad", "average_pool_grad"}, {pool_grad});

}  // namespace
}  // namespace ulpgate::kernels::onednn
