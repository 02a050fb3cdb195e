// NumPy's matmul, with optional transposes and a bias that broadcasts to the output.
#include "ops/op.h"
#include "problem/case_rng.h"
#include "reference/contraction.h"
#include "reference/rows.h"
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

// The product's loops, with dy in the place of one operand and that operand's gradient as the
// output. The batch axes over which the operand was broadcast join the sum.
Reference matmul_gradient(const Context& context, const std::string& output) {
  const Problem& problem = context.problem;
  if (output == "dbias")
    return row_sums(context, "dy", broadcast_axes(problem.shape("bias"), problem.shape("dy")));
  const bool of_a = output == "da";
  const Contraction forward = product(context);
  const auto turned = [&](std::vector<Loop> loops) {
    for (Loop& loop : loops)
      loop = {loop.size, loop.y, of_a ? loop.b : loop.a, of_a ? loop.a : loop.b};
    return loops;
  };
  Contraction nest = {.a = context.inputs.at("dy"),
                      .b = of_a ? forward.b : forward.a,
                      .rows = turned(of_a ? forward.rows : forward.columns),
                      .columns = turned(forward.depth),
                      .depth = turned(of_a ? forward.columns : forward.rows)};
  bool in_parts = false;
  for (const Loop& loop : turned(forward.batch)) {
    const bool summed = loop.y == 0 && loop.size != 1;
    (summed ? nest.depth : nest.batch).push_back(loop);
    in_parts = in_parts || summed;
  }
  if (element_count(problem.outputs.at(output).shape) == 0) return {};
  return contraction_reference(std::move(nest), context, in_parts);
}

int64_t terms_per_matmul_gradient(const Problem& problem) {
  int64_t longest = 0;
  for (const auto& [name, gradient] : problem.outputs) {
    const int64_t depth = name == "dbias" ? 1 : std::max<int64_t>(stack_of(problem, "a").inner, 1);
    const int64_t lines = std::max<int64_t>(element_count(gradient.shape) / depth, 1);
    longest = std::max(longest, element_count(problem.shape("dy")) / lines);
  }
  return longest;
}

Axes matmul_axes(const Problem& problem, const std::string& input) {
  const Shape& shape = problem.shape(input);
  const int64_t rank = std::ssize(problem.outputs.at("y").shape);
  if (input == "bias") return broadcast_along(shape, rank);
  if (shape.size() == 1) return {mixed_axis};
  const int64_t batch_rank =
      std::ssize(broadcast(stack_of(problem, "a").batch, stack_of(problem, "b").batch));
  Axes axes = broadcast_along(stack_of(problem, input).batch, batch_rank);
  axes.insert(axes.end(), {input == "a" ? batch_rank : rank - 1, mixed_axis});
  if ((input == "a") == problem.attributes.flag("transpose_" + input))
    std::swap(axes.back(), axes[axes.size() - 2]);
  return axes;
}

void draw_matmul(CaseRng& rng, Problem& problem) {
  const Shape batch = rng.shape(rng.pick<int64_t>({0, 0, 1, 2, 2}), 12);
  const bool deep = batch.empty() && rng.one_in(3);
  const int64_t inner = rng.size(deep ? 2048 : 65);
  for (const std::string name : {"a", "b"}) {
    const bool transposed = rng.one_in(3);
    const int64_t outer = rng.size(deep ? 9 : 49);
    Shape shape = rng.broadcasting_to(batch);
    shape.insert(shape.end(), {outer, inner});
    if ((name == "a") == transposed) std::swap(shape.back(), shape[shape.size() - 2]);
    problem.add_input(name, rng.one_in(12) ? Shape{inner} : shape);
    problem.attributes["transpose_" + name] = int64_t{transposed ? 1 : 0};
  }
  if (rng.one_in(3)) problem.add_input("bias", rng.broadcasting_to(product_shape(problem)));
}

const Op matmul = {
    .name = "matmul",
    .inputs = {{"a"}, {"b"}, {"bias", true}},
    .attributes = {flag_attribute("transpose_a", false), flag_attribute("transpose_b", false)},
    .shape_rule =
        [](Problem& problem) {
          return OutputShapes{{"y", product_shape(problem)}};
        },
    .reference = [](const Context& context,
                    auto&) { return contraction_reference(product(context), context); },
    .draw = draw_matmul,
    .longest_sum = [](const Problem& problem) { return stack_of(problem, "a").inner; },
    .keeps_integers = true,
    .inner_results = {partial_sums},
    .parallel_axes = matmul_axes,
};

const RegisterOps matmul_ops({matmul, gradient_op(matmul, {"a", "b", "bias"}, matmul_gradient,
                                                  terms_per_matmul_gradient)});

}  // namespace
}  // namespace ulpgate
