#include "onednn/epilogue.h"

namespace ulpgate::kernels::onednn {
namespace {

// A tensor of the output's shape, with the reduced axes that keepdims would have left.
Layout with_reduced_axes(const Call& call, const sdk::TensorView& tensor) {
  Layout layout = Layout::of(tensor).with_rank(call.has_output("y") ? call.output().rank() : 0);
  if (call.attributes().flag("keepdims")) return layout;
  for (const int64_t axis : call.attributes().integers("axes")) layout = layout.with_axis(axis);
  return layout;
}

void reduce(const Call& call, Program& program) {
  const auto like_output = [&](const sdk::TensorView& tensor) {
    return with_reduced_axes(call, tensor);
  };
  const Value x = program.input(call, "x");
  const Value y = program.output(call).viewed(like_output(call.output()));
  if (x.layout.shape == y.layout.shape) {
    call.require_no_epilogue();
    return program.copy(x, y);
  }
  const algorithm kind = call.op() == "reduce_sum"    ? algorithm::reduction_sum
                         : call.op() == "reduce_mean" ? algorithm::reduction_mean
                                                      : algorithm::reduction_max;
  Program::Arguments reads = {{DNNL_ARG_SRC, x}};
  const auto attributes = fuse_epilogue(call, program, y, reads, like_output);
  program.add(describe<dnnl::reduction>(attributes, kind, x.desc(), y.desc(), 0.F, 0.F), reads,
              {{DNNL_ARG_DST, y}});
}

// The binary primitive broadcasts dy over a tensor of ones, or of 1/n.
void reduce_grad(const Call& call, Program& program) {
  const Value dx = program.output(call, "dx").with_rank(1);
  const Value dy =
      program.input(call, "dy").viewed(with_reduced_axes(call, call.input("dy"))).with_rank(1);
  const Value factors = program.temporary(dx.layout.shape);
  const float factor = call.op() == "reduce_sum_grad"
                           ? 1
                           : static_cast<double>(dy.layout.count()) / dx.layout.count();
  program.add_loop([=](const Program::Buffers& buffers) {
    std::fill_n(factors.floats(buffers), factors.layout.count(), factor);
  });
  program.add(describe<dnnl::binary>(attributes_with(), algorithm::binary_mul, factors.desc(),
                                     dy.desc(), dx.desc()),
              {{DNNL_ARG_SRC_0, factors}, {DNNL_ARG_SRC_1, dy}}, {{DNNL_ARG_DST, dx}});
}

const Register reductions({"reduce_sum", "reduce_mean", "reduce_max"}, {reduce, true});
const Register reduction_grads({"reduce_sum_grad", "reduce_mean_grad"}, {reduce_grad});

}  // namespace
}  // namespace ulpgate::kernels::onednn
