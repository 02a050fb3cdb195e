#include "onednn/softmax.h"

#include "onednn/epilogue.h"

namespace ulpgate::kernels::onednn {
namespace {

algorithm softmax_kind(const Call& call) {
  return call.op().starts_with("log") ? algorithm::softmax_log : algorithm::softmax_accurate;
}

void softmax(const Call& call, Program& program) {
  const Value y = program.output(call);
  Program::Arguments reads;
  const auto attributes = fuse_epilogue(call, program, y, reads);
  add_softmax(program, softmax_kind(call), program.input(call, "x"), y,
              call.attributes().integer("axis"), attributes, reads);
}

// The backward primitive takes the forward one's output, which is kept in f32.
void softmax_grad(const Call& call, Program& program) {
  const int axis = call.attributes().integer("axis");
  const Value x = program.input(call, "x");
  const Value y = program.temporary(x.layout.shape);
  const Value dy = program.input(call, "dy");
  const Value dx = program.output(call, "dx");
  const auto hint = add_softmax(program, softmax_kind(call), x, y, axis);
  program.add(describe_backward<SoftmaxBackward>(attributes_with(), hint, softmax_kind(call),
                                                 dx.desc(), dy.desc(), y.desc(), axis),
              {{DNNL_ARG_DST, y}, {DNNL_ARG_DIFF_DST, dy}}, {{DNNL_ARG_DIFF_SRC, dx}});
}

const Register softmaxes({"softmax", "log_softmax"}, {softmax, true, "x", any_floats});
const Register softmax_grads({"softmax_grad", "log_softmax_grad"}, {softmax_grad, false, "dy"});

}  // namespace

Softmax::primitive_desc add_softmax(Program& program, algorithm kind, const Value& x,
                                    const Value& y, int axis,
                                    const dnnl::primitive_attr& attributes,
                                    Program::Arguments reads) {
  auto primitive =
      describe<Softmax>(attributes, prop_kind::forward_training, kind, x.desc(), y.desc(), axis);
  reads.emplace(DNNL_ARG_SRC, x);
  program.add(primitive, reads, {{DNNL_ARG_DST, y}});
  return primitive;
}

}  // namespace ulpgate::kernels::onednn
