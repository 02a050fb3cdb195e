// add and mul, with NumPy's broadcasting.
#include "ops/elementwise.h"
#include "reference/rows.h"

namespace ulpgate {
namespace {

template <class Operation>
Op binary(const std::string& name, Operation operation) {
  return keeping_integers(elementwise_op(name, {"a", "b"}, {}, [operation](const Block& in) {
    Noisy y = operation(in[0], in[1]);
    if (in.context.model.judges_ties) y = exact_if_it_fits(y, in[0], in[1]);
    return y;
  }));
}

const Op add = binary("add", std::plus());
const Op mul = binary("mul", std::multiplies());

Axes summed_axes(const Problem& problem, const std::string& gradient) {
  return broadcast_axes(problem.outputs.at(gradient).shape, problem.shape("dy"));
}

int64_t longest_sum(const Problem& problem) {
  const auto terms = [&](const std::string& gradient) {
    return element_count(RowLayout(problem.shape("dy"), summed_axes(problem, gradient)).along);
  };
  return std::max(terms("da"), terms("db"));
}

Reference add_gradient(const Context& context, const std::string& output) {
  return row_sums(context, "dy", summed_axes(context.problem, output));
}

Reference mul_gradient(const Context& context, const std::string& output) {
  const RowLayout layout(context.problem.shape("dy"), summed_axes(context.problem, output));
  return per_row(context, layout, [other = output == "da" ? "b" : "a"](const Rows& rows) {
    return rows.sum(rows.context.intermediate(rows.load("dy") * rows.load(other)));
  });
}

const RegisterOps binary_ops({add, mul, gradient_op(add, {"a", "b"}, add_gradient, longest_sum),
                              gradient_op(mul, {"a", "b"}, mul_gradient, longest_sum)});

}  // namespace
}  // namespace ulpgate
