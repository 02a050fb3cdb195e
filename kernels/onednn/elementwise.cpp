#include "onednn/epilogue.h"

namespace ulpgate::kernels::onednn {
namespace {

auto describe_activation(const Call& call, const dnnl::primitive_attr& attributes,
                         prop_kind purpose, const Value& x, const Value& y) {
  const auto function = activation(call.op().substr(0, call.op().find("_grad")), call.attributes());
  return with_pair(x.desc(), y.desc(), [&](const auto&... data) {
    return describe<dnnl::eltwise_forward>(attributes, purpose, function.first, data...,
                                           function.second, 0.F);
  });
}

void unary(const Call& call, Program& program) {
  const Value x = program.input(call, "x").with_rank(1);
  const Value y = program.output(call).with_rank(1);
  Program::Arguments reads = {{DNNL_ARG_SRC, x}};
  const auto attributes = fuse_epilogue(call, program, y, reads);
  program.add(describe_activation(call, attributes, prop_kind::forward_inference, x, y), reads,
              {{DNNL_ARG_DST, y}});
}

void unary_grad(const Call& call, Program& program) {
  const Value x = program.input(call, "x");
  const Value dy = program.input(call, "dy");
  const Value dx = program.output(call, "dx");
  const auto function = activation(call.op().substr(0, call.op().find("_grad")), call.attributes());
  const auto hint = describe_activation(call, attributes_with(), prop_kind::forward_training, x, x);
  const auto backward = with_pair(dx.desc(), dy.desc(), [&](const auto&... gradients) {
    return describe_backward<dnnl::eltwise_backward>(attributes_with(), hint, function.first,
                                                     gradients..., x.desc(), function.second, 0.F);
  });
  program.add(backward, {{DNNL_ARG_SRC, x}, {DNNL_ARG_DIFF_DST, dy}}, {{DNNL_ARG_DIFF_SRC, dx}});
}

void combine(Program& program, algorithm kind, const Value& a, const Value& b, const Value& y,
             const dnnl::primitive_attr& attributes = attributes_with(),
             Program::Arguments reads = {}) {
  const Value first = reads.emplace(DNNL_ARG_SRC_0, a.with_rank(y.layout.rank())).first->second;
  const Value second = reads.emplace(DNNL_ARG_SRC_1, b.with_rank(y.layout.rank())).first->second;
  program.add(describe<dnnl::binary>(attributes, kind, first.desc(), second.desc(), y.desc()),
              reads, {{DNNL_ARG_DST, y}});
}

void binary(const Call& call, Program& program) {
  const Value y = program.output(call).with_rank(1);
  Program::Arguments reads;
  const auto attributes = fuse_epilogue(call, program, y, reads);
  combine(program, call.op() == "add" ? algorithm::binary_add : algorithm::binary_mul,
          program.input(call, "a"), program.input(call, "b"), y, attributes, reads);
}

void binary_grad(const Call& call, Program& program) {
  const Value dy = program.input(call, "dy");
  for (const auto& [gradient, other] : {std::pair("da", "b"), std::pair("db", "a")}) {
    const Value terms = call.op() == "mul_grad" ? program.temporary(dy.layout.shape) : dy;
    if (terms.buffer != dy.buffer) {
      combine(program, algorithm::binary_mul, dy, program.input(call, other), terms);
    }
    program.sum(terms, program.output(call, gradient));
  }
}

const Register activations({"exp", "gelu", "log", "relu", "sigmoid", "silu", "tanh"},
                           {unary, true, "x"});
const Register activation_grads({"exp_grad", "gelu_grad", "log_grad", "relu_grad", "sigmoid_grad",
                                 "silu_grad", "tanh_grad"},
                                {unary_grad, false, "dy"});
const Register binaries({"add", "mul"}, {binary, true, "a", any_floats});
const Register binary_grads({"add_grad", "mul_grad"}, {binary_grad});

}  // namespace
}  // namespace ulpgate::kernels::onednn
