// ONNX's MaxPool and AveragePool, in one to three dimensions, and their gradients.
#include <algorithm>

#include "ops/window.h"
#include "support/error.h"

namespace ulpgate {
namespace {

// Which elements of the input each window covers, and the reverse. Indices are in whole tensors.
class Coverage {
 public:
  Coverage(const Problem& problem, Shape output)
      : input_(problem.shape("x")), output_(std::move(output)) {
    const bool counts_pads = problem.attributes.contains("count_include_pad") &&
                             problem.attributes.flag("count_include_pad");
    if (element_count(input_) + element_count(output_) == 0) return;
    for (const WindowAxis& window : window_axes(problem.attributes)) {
      const int64_t size = input_[2 + covered_.size()];
      Lists& covered = covered_.emplace_back(output_[2 + covering_.size()]);
      Lists& covering = covering_.emplace_back(size);
      Indices& divisors = divisors_.emplace_back(covered.size());
      for (int64_t position = 0; position < std::ssize(covered); ++position) {
        for (int64_t tap = 0; tap < window.taps; ++tap) {
          const int64_t at = position * window.stride + tap * window.dilation - window.pad_begin;
          const bool inside = at >= 0 && at < size;
          // What ceil_mode adds beyond the pads never counts.
          if (inside || (counts_pads && at < size + window.pad_end)) ++divisors[position];
          if (!inside) continue;
          covered[position].push_back(at);
          covering[at].push_back(position);
        }
      }
    }
  }

  // In row-major order.
  Indices inputs_of(int64_t window) const { return partners(window, output_, input_, covered_); }
  Indices windows_over(int64_t element) const {
    return partners(element, input_, output_, covering_);
  }

  double divisor(int64_t window) const {
    const auto at = coordinates(window, output_);
    double product = 1;
    for (size_t axis = 0; axis < divisors_.size(); ++axis) product *= divisors_[axis][at[2 + axis]];
    return product;
  }

 private:
  using Lists = std::vector<Indices>;  // for each position on an axis

  static Indices partners(int64_t index, const Shape& from, const Shape& to,
                          const std::vector<Lists>& axes) {
    const auto at = coordinates(index, from);
    Indices found = {at[0] * from[1] + at[1]};
    for (size_t axis = 0; axis < axes.size(); ++axis) {
      const Indices outer = std::exchange(found, {});
      for (const int64_t start : outer) {
        for (const int64_t position : axes[axis][at[2 + axis]])
          found.push_back(start * to[2 + axis] + position);
      }
    }
    return found;
  }

  Shape input_;
  Shape output_;
  std::vector<Lists> covered_;
  std::vector<Lists> covering_;
  std::vector<Indices> divisors_;
};

using PoolFormula = std::function<Noisy(const Context&, const Coverage&, int64_t index)>;

MakeReference one_by_one(const PoolFormula& formula) {
  return [formula](const Context& context, const std::string& output) {
    const Problem& problem = context.problem;
    const auto coverage = std::make_shared<Coverage>(
        problem, output == "y" ? problem.outputs.at("y").shape : problem.shape("dy"));
    return blockwise_reference(
        element_count(problem.outputs.at(output).shape),
        [=, &context](const Indices& indices) {
          Noisy block = Noisy::zeros(context.model.accumulator, indices.size());
          for (size_t i = 0; i < indices.size(); ++i)
            block.assign(i, formula(context, *coverage, indices[i]));
          return block;
        },
        element_count(problem.attributes.integers("kernel_shape")));
  };
}

// A window that covers only padding is unspecified, in both pools.
Noisy largest(const Context& context, const Coverage& coverage, int64_t window) {
  const Indices covered = coverage.inputs_of(window);
  const Noisy value = maxima(context.load("x", covered), 1);
  return covered.empty() ? value.unspecified() : value;
}

Noisy average(const Context& context, const Coverage& coverage, int64_t window) {
  const Noisy total = sums(context.load("x", coverage.inputs_of(window)), 1, context.model);
  const double divisor = coverage.divisor(window);
  return divisor == 0 ? total.unspecified() : 1.0L / divisor * total;
}

// A window's dy goes to the first of its largest elements. Kernels disagree about a window whose
// largest is NaN, -inf or so small that it may be flushed.
Noisy largest_gradient(const Context& context, const Coverage& coverage, int64_t element) {
  const double tiny = accumulator_format(context.model.accumulator).smallest_normal;
  Indices won;
  bool unspecified = false;
  for (const int64_t window : coverage.windows_over(element)) {
    const Indices covered = coverage.inputs_of(window);
    const std::vector<double> values = context.inputs.at("x").gather(covered);
    const auto best = std::ranges::max_element(values);
    if (covered[best - values.begin()] == element) won.push_back(window);
    unspecified =
        unspecified || *best == -INFINITY || std::ranges::any_of(values, [&](double value) {
          return is_nan(value) || (value != 0 && std::abs(value) < tiny && *best < tiny);
        });
  }
  const Noisy total = sums(context.intermediate(context.load("dy", won)), 1, context.model);
  return unspecified ? total.unspecified() : total;
}

Noisy average_gradient(const Context& context, const Coverage& coverage, int64_t element) {
  const Indices windows = coverage.windows_over(element);
  std::vector<double> divisors;
  for (const int64_t window : windows) divisors.push_back(coverage.divisor(window));
  const Noisy shares =
      context.load("dy", windows) * (1 / Noisy::input(context.model.accumulator, divisors));
  return sums(context.intermediate(shares), 1, context.model);
}

OutputShapes pooled_shape(Problem& problem) {
  const Shape& x = problem.shape("x");
  const Shape sizes = spatial_sizes(x);
  if (!problem.attributes.contains("kernel_shape")) reject("kernel_shape is missing");
  complete_window(problem.attributes,
                  require_list(problem.attributes, "kernel_shape", sizes.size(), 1, 1));
  element_count(problem.attributes.integers("kernel_shape"));
  Shape shape = count_windows(problem.attributes, sizes);
  shape.insert(shape.begin(), {x[0], x[1]});
  return {{"y", shape}};
}

Op pool(std::string name, const AttributeSpec& own, const PoolFormula& formula) {
  std::vector<AttributeSpec> attributes = window_attributes();
  attributes.insert(attributes.end(), {flag_attribute("ceil_mode", false), own});
  return {
      .name = std::move(name),
      .inputs = {{"x"}},
      .attributes = attributes,
      .shape_rule = pooled_shape,
      .reference = one_by_one(formula),
      .draw = [own](CaseRng& rng, Problem& problem) {
        problem.add_input("x", draw_windows(rng, problem.attributes, {rng.size(3), rng.size(17)}));
        problem.attributes["ceil_mode"] = int64_t{rng.one_in(4) ? 1 : 0};
        problem.attributes[own.name] = rng.between(0, 1);
      }};
}

const Op max_pool =
    keeping_integers(pool("max_pool", flag_attribute("storage_order", false), largest));
const Op average_pool = pool("average_pool", flag_attribute("count_include_pad", false), average);

const RegisterOps pool_ops({max_pool, average_pool,
                            gradient_op(max_pool, {"x"}, one_by_one(largest_gradient)),
                            gradient_op(average_pool, {"x"}, one_by_one(average_gradient))});

}  // namespace
}  // namespace ulpgate
