#include "common/product.h"
#include "onednn/epilogue.h"
#include "onednn/scales.h"

namespace ulpgate::kernels::onednn {
namespace {

void matmul(const Call& call, Program& program) {
  require_scales_only_on(call, {"a", "b"});
  const MatmulOperands operands(call);
  const Product product = operands.forward();
  const auto like_output = [&](const sdk::TensorView& tensor) {
    return operands.like_output(tensor).layout;
  };
  // A transposed operand stays as it lies, so that the transposing kernels are what is tested.
  const auto operand = [&](const Stack& stack) {
    Value value = program.input(call, stack.name).viewed(stack.layout);
    value.any_layout = value.any_layout && !call.attributes().flag("transpose_" + stack.name);
    return value;
  };
  const Value a = operand(product.a);
  const Value b = operand(product.b);
  const Value y = program.output(call).viewed(product.y.layout);
  Program::Arguments reads = {{DNNL_ARG_SRC, a}, {DNNL_ARG_WEIGHTS, b}};
  Desc bias;
  if (call.has_input("bias")) {
    reads.emplace(DNNL_ARG_BIAS,
                  program.input(call, "bias").viewed(like_output(call.input("bias"))));
    bias = reads.at(DNNL_ARG_BIAS).desc();
  }
  auto attributes = fuse_epilogue(call, program, y, reads, like_output);
  for (const auto& [role, name] :
       {std::pair(DNNL_ARG_SRC, "a"), std::pair(DNNL_ARG_WEIGHTS, "b")}) {
    const Arrange arrange = [&, name = name](const Layout& own) {
      return operands.like_operand(name, own);
    };
    add_scales(call, program, call.input(name), role, arrange, attributes, reads);
  }
  add_scales(
      call, program, call.output(), DNNL_ARG_DST,
      [&](const Layout& own) { return operands.like_output(own); }, attributes, reads);
  allow_decompression(call, call.input("a"), call.input("b"), attributes);
  program.add(describe<dnnl::matmul>(attributes, a.preferred(), b.preferred(), bias, y.preferred()),
              reads, {{DNNL_ARG_DST, y}});
}

// oneDNN has no such primitive: each gradient is a matmul, and a reduction where it was broadcast.
void matmul_grad(const Call& call, Program& program) {
  for (Product product : MatmulOperands(call).gradients()) {
    if (product.y.layout.strides.back() != 1) {
      product = {product.b.transposed(), product.a.transposed(), product.y.transposed()};
    }
    const Value a = program.input(call, product.a.name).viewed(product.a.layout);
    const Value b = program.input(call, product.b.name).viewed(product.b.layout);
    const Value gradient = program.output(call, product.y.name).viewed(product.y.layout);
    Sizes whole = product.batch();
    std::ranges::copy(product.y.matrix().shape, std::back_inserter(whole));
    const bool broadcast = whole != gradient.layout.shape;
    const Value y = broadcast ? program.temporary(whole) : gradient;
    program.add(describe<dnnl::matmul>(attributes_with(), a.desc(), b.desc(), y.desc()),
                {{DNNL_ARG_SRC, a}, {DNNL_ARG_WEIGHTS, b}}, {{DNNL_ARG_DST, y}});
    if (broadcast) program.sum(y, gradient);
  }
  if (call.has_output("dbias"))
    program.sum(program.input(call, "dy"), program.output(call, "dbias"));
}

const Register matmuls({"matmul"}, {matmul, true, "", sdk::Takes::everything()});
const Register matmul_grads({"matmul_grad"}, {matmul_grad});

}  // namespace
}  // namespace ulpgate::kernels::onednn
