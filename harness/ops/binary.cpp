// add and mul, with NumPy's broadcasting.
#include "ops/elementwise.h"
#include "reference/rows.h"

namespace ulpgate {
namespace {

const Op add = elementwise_op("add", {"a", "b"}, {}, [](const Block& in) { return in[0] + in[1]; });
const Op mul = elementwise_op("mul", {"a", "b"}, {}, [](const Block& in) { return in[0] * in[1]; });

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

const RegisterOps registered({add, mul, gradient_op(add, {"a", "b"}, add_gradient, longest_sum),
                              gradient_op(mul, {"a", "b"}, mul_gradient, longest_sum)});

}  // namespace
}  // namespace ulpgate
