#include "common/product.h"
#include "cuda/contraction.h"

namespace ulpgate::kernels::cuda {
namespace {

void compute(const Call& call, const Product& product, const Array& bias) {
  const Layout& a = product.a.layout;
  const Layout& b = product.b.layout;
  const Layout& y = product.y.layout;
  Contraction nest = {Array::of(call.input(product.a.name)).data,
                      Array::of(call.input(product.b.name)).data,
                      Array::of(call.output(product.y.name)).data, bias.data};
  const Sizes batch = product.batch();
  const int row = y.rank() - 2;
  const int column = y.rank() - 1;
  const auto step = [&](const Layout& of, int axis) {
    return broadcast_stride(of, axis, y.rank());
  };
  for (int axis = 0; axis < row; ++axis) {
    (y.shape[axis] == 1 ? nest.depth : nest.batch)
        .add(batch[axis], {step(a, axis), step(b, axis), step(y, axis), step(bias.layout, axis)});
  }
  nest.rows.add(y.shape[row], {step(a, row), 0, step(y, row), step(bias.layout, row)});
  nest.columns.add(y.shape[column],
                   {0, step(b, column), step(y, column), step(bias.layout, column)});
  nest.depth.add(product.inner(), {step(a, column), step(b, row)});
  contract(nest);
}

void matmul(const Call& call) {
  const MatmulOperands operands(call);
  Array bias = input_if_given(call, "bias");
  if (call.has_input("bias")) bias.layout = operands.like_output(call.input("bias")).layout;
  compute(call, operands.forward(), bias);
}

void matmul_grad(const Call& call) {
  for (const Product& product : MatmulOperands(call).gradients()) compute(call, product, {});
  if (call.has_output("dbias")) {
    sum(call, Array::of(call.input("dy")), Array::of(call.output("dbias")));
  }
}

}  // namespace

Kernels matmul_kernels() { return {{"matmul", matmul}, {"matmul_grad", matmul_grad}}; }

}  // namespace ulpgate::kernels::cuda
