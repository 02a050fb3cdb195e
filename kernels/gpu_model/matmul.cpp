#include "common/product.h"
#include "gpu_model/ops.h"

namespace ulpgate::kernels::gpu_model {
namespace {

// Where a batch axis is summed over, each matrix is a sum of its own, and they are added in f32.
void add_products(const Multiplier& multiplier, const Product& product, const Array& a,
                  const Array& b, Array& y) {
  const Sizes batch = product.batch();
  const Layout in_a = product.a.matrix();
  const Layout in_b = product.b.matrix();
  const Layout in_y = product.y.matrix();
  const int64_t depth = product.inner();
  for (int64_t matrix = 0; matrix < Layout::dense(batch).count(); ++matrix) {
    const auto start = [&](const Stack& stack) { return stack.batch().offset(matrix, batch); };
    multiply(multiplier,
             a.lines(in_y.shape[0], depth, start(product.a), in_a.strides[0], in_a.strides[1]),
             b.lines(in_y.shape[1], depth, start(product.b), in_b.strides[1], in_b.strides[0]),
             depth, [&, first = start(product.y)](int64_t row, int64_t column, float sum) {
               y.values[first + row * in_y.strides[0] + column * in_y.strides[1]] += sum;
             });
  }
}

}  // namespace

void matmul(const sdk::Call& call, const Multiplier& multiplier) {
  const MatmulOperands operands(call);
  const Array a(call, "a");
  const Array b(call, "b");
  const Stack of_a = {"a", operands.like_operand("a", a.layout)};
  const Stack of_b = {"b", operands.like_operand("b", b.layout)};
  const Sizes bias = call.has_input("bias") ? call.input("bias").shape() : Sizes();
  if (!call.has_input("dy")) {
    Array y(call.output().shape());
    add_products(multiplier, {of_a, of_b, {"y", operands.like_output(y.layout)}}, a, b, y);
    add_bias(call, bias, y);
    return y.store(call, "y");
  }
  const Array dy(call, "dy");
  const Stack of_dy = {"dy", operands.like_output(dy.layout)};
  Array da(a.layout.shape);
  Array db(b.layout.shape);
  add_products(multiplier, {of_dy, of_b.transposed(), of_a}, dy, b, da);
  add_products(multiplier, {of_a.transposed(), of_dy, of_b}, a, dy, db);
  da.store(call, "da");
  db.store(call, "db");
  store_bias_gradient(call, bias, dy);
}

}  // namespace ulpgate::kernels::gpu_model
