// NumPy's matmul, with optional transposes and a bias that broadcasts to the output.
#include "ops/contraction.h"
#include "ops/op.h"
#include "support/error.h"

namespace ulpgate {
namespace {

// An operand as a stack of matrices. `outer` is its side that the product keeps.
struct Stack {
  Shape batch;
  int64_t outer = 1;
  int64_t inner = 0;
  int64_t outer_step = 0;
  int64_t inner_step = 1;
};

// A vector has no outer side, and is never transposed.
Stack stack_of(const Problem& problem, const std::string& name) {
  const Shape& shape = problem.shape(name);
  if (shape.empty()) reject("{} is a scalar; it needs at least one dimension", name);
  if (shape.size() == 1) return {.batch = {}, .inner = shape[0]};
  const int64_t rows = shape[shape.size() - 2];
  const int64_t columns = shape.back();
  const Shape batch(shape.begin(), shape.end() - 2);
  const bool inner_is_last = (name == "a") != problem.attributes.flag("transpose_" + name);
  return inner_is_last ? Stack{batch, rows, columns, columns, 1}
                       : Stack{batch, columns, rows, 1, columns};
}

Shape product_shape(const Problem& problem) {
  const Stack a = stack_of(problem, "a");
  const Stack b = stack_of(problem, "b");
  if (a.inner != b.inner) reject("the inner dimensions differ: {} in a, {} in b", a.inner, b.inner);
  Shape shape = broadcast(a.batch, b.batch);
  if (problem.shape("a").size() > 1) shape.push_back(a.outer);
  if (problem.shape("b").size() > 1) shape.push_back(b.outer);
  if (problem.has("bias") && !broadcasts_to(problem.shape("bias"), shape)) {
    reject("the bias does not broadcast to the output {}", format_list(shape));
  }
  return shape;
}

Contraction product(const Context& context) {
  const Problem& problem = context.problem;
  const Stack a = stack_of(problem, "a");
  const Stack b = stack_of(problem, "b");
  const Shape output = product_shape(problem);
  const Shape batch = broadcast(a.batch, b.batch);
  const Strides in_a = broadcast_strides(a.batch, batch);
  const Strides in_b = broadcast_strides(b.batch, batch);
  const Strides in_y = dense_strides(output);
  const Strides in_bias =
      broadcast_strides(problem.has("bias") ? problem.shape("bias") : Shape(), output);

  Contraction nest = {context.inputs.at("a"), context.inputs.at("b")};
  if (problem.has("bias")) nest.bias = context.inputs.at("bias");
  size_t axis = 0;
  for (; axis < batch.size(); ++axis) {
    nest.batch.push_back({batch[axis], in_a[axis] * a.outer * a.inner,
                          in_b[axis] * b.outer * b.inner, in_y[axis], in_bias[axis]});
  }
  if (problem.shape("a").size() > 1) {
    nest.rows = {{a.outer, a.outer_step, 0, in_y[axis], in_bias[axis]}};
    ++axis;
  }
  if (problem.shape("b").size() > 1) {
    nest.columns = {{b.outer, 0, b.outer_step, in_y[axis], in_bias[axis]}};
  }
  nest.depth = {{a.inner, a.inner_step, b.inner_step}};
  return nest;
}

const RegisterOp matmul({
    .name = "matmul",
    .inputs = {{"a"}, {"b"}, {"bias", true}},
    .attributes = {flag_attribute("transpose_a", false), flag_attribute("transpose_b", false)},
    .shape_rule =
        [](Problem& problem) {
          return OutputShapes{{"y", product_shape(problem)}};
        },
    .reference = [](const Context& context,
                    auto&) { return contraction_reference(product(context), context.model); },
    .longest_sum = [](const Problem& problem) { return stack_of(problem, "a").inner; },
});

}  // namespace
}  // namespace ulpgate
