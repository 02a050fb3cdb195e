// ONNX's ReduceSum, ReduceMean and ReduceMax, with `axes` as an attribute.
#include <algorithm>

#include "ops/op.h"
#include "problem/case_rng.h"
#include "reference/rows.h"
#include "support/error.h"

namespace ulpgate {
namespace {

RowLayout layout_of(const Problem& problem) {
  return {problem.shape("x"), problem.attributes.integers("axes")};
}

int64_t row_length(const Problem& problem) { return element_count(layout_of(problem).along); }

// Back ends get the axes in full: sorted, not negative, and empty only for no reduction.
OutputShapes reduced_shape(Problem& problem) {
  Attributes& attributes = problem.attributes;
  const Shape& x = problem.shape("x");
  Axes axes = attributes.contains("axes") ? attributes.integers("axes") : Axes();
  if (axes.empty() && !attributes.flag("noop_with_empty_axes"))
    axes = index_range(0, std::ssize(x));
  for (int64_t& axis : axes) axis = normalised_axis(axis, x);
  std::ranges::sort(axes);
  if (std::ranges::adjacent_find(axes) != axes.end()) reject("axes names an axis twice");
  attributes["axes"] = axes;
  Shape shape = layout_of(problem).across;
  for (auto axis = axes.rbegin(); axis != axes.rend() && !attributes.flag("keepdims"); ++axis) {
    shape.erase(shape.begin() + *axis);
  }
  return {{"y", shape}};
}

void draw_reduction(CaseRng& rng, Problem& problem) {
  const int64_t rank = rng.between(1, 4);
  problem.add_input("x", rng.shape(rank, 8000));
  Axes axes;
  for (int64_t axis = 0; axis < rank; ++axis) {
    if (rng.one_in(2)) axes.push_back(axis);
  }
  problem.attributes = {{"axes", axes}, {"keepdims", rng.between(0, 1)}};
}

Op reduction(std::string name, MakeReference reference,
             std::function<int64_t(const Problem&)> longest_sum = {}) {
  return {.name = std::move(name),
          .inputs = {{"x"}},
          .attributes = {integers_attribute("axes"), flag_attribute("keepdims", true),
                         flag_attribute("noop_with_empty_axes", false)},
          .shape_rule = reduced_shape,
          .reference = std::move(reference),
          .draw = draw_reduction,
          .longest_sum = std::move(longest_sum)};
}

Reference total(const Context& context, const std::string& /*output*/) {
  return row_sums(context, "x", context.problem.attributes.integers("axes"));
}

// Each element gets its row's dy.
Reference spread(const Context& context, const std::string& /*output*/) {
  const RowLayout layout = layout_of(context.problem);
  return blockwise_reference(element_count(layout.shape), [layout, &context](const Indices& at) {
    return context.load("dy",
                        offsets(at, layout.shape, broadcast_strides(layout.across, layout.shape)));
  });
}

MakeReference averaged(const MakeReference& summed) {
  return [summed](const Context& context, const std::string& output) {
    return followed_by(summed(context, output),
                       [length = row_length(context.problem)](const Indices&, const Noisy& sum) {
                         return length == 0 ? sum.unspecified() : 1.0L / length * sum;
                       });
  };
}

Reference row_maxima(const Context& context, const std::string& /*output*/) {
  return per_row(context, layout_of(context.problem),
                 [](const Rows& rows) { return rows.max(rows.load("x")); });
}

const Op reduce_sum = keeping_integers(reduction("reduce_sum", total, row_length));
const Op reduce_mean = reduction("reduce_mean", averaged(total));

const RegisterOps reduce_ops({reduce_sum, reduce_mean,
                              keeping_integers(reduction("reduce_max", row_maxima)),
                              gradient_op(reduce_sum, {"x"}, spread),
                              gradient_op(reduce_mean, {"x"}, averaged(spread))});

}  // namespace
}  // namespace ulpgate
