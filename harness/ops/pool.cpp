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
      : input_(problem.shape("x")),
        output_(std::move(output)),
        axes_(window_axes(problem.attributes)),
        counts_pads_(problem.attributes.contains("count_include_pad") &&
                     problem.attributes.flag("count_include_pad")) {}

  // In row-major order.
  Indices inputs_of(int64_t window) const {
    return partners(
        window, output_, input_, [](const WindowAxis& axis, int64_t position, int64_t size) {
          Indices places = index_range(axis.place_of(position, 0), axis.taps, axis.dilation);
          std::erase_if(places, [&](int64_t place) { return place < 0 || place >= size; });
          return places;
        });
  }

  Indices windows_over(int64_t element) const {
    return partners(element, input_, output_, [](const WindowAxis& axis, int64_t at, int64_t size) {
      Indices windows;
      const int64_t first =
          std::max<int64_t>(at - axis.place_of(0, axis.taps - 1), 0) / axis.stride;
      for (int64_t i = first; i < size && axis.place_of(i, 0) <= at; ++i) {
        const int64_t reach = at - axis.place_of(i, 0);
        if (reach < axis.extent() && reach % axis.dilation == 0) windows.push_back(i);
      }
      return windows;
    });
  }

  double divisor(int64_t window) const {
    const auto at = coordinates(window, output_);
    double product = 1;
    for (size_t i = 0; i < axes_.size(); ++i) {
      // What ceil_mode adds beyond the pads never counts.
      const int64_t end = input_[2 + i] + (counts_pads_ ? axes_[i].pad_end : 0);
      int64_t counted = 0;
      for (int64_t tap = 0; tap < axes_[i].taps; ++tap) {
        const int64_t place = axes_[i].place_of(at[2 + i], tap);
        counted += (place >= 0 || counts_pads_) && place < end ? 1 : 0;
      }
      product *= static_cast<double>(counted);
    }
    return product;
  }

 private:
  // `on_axis` gives the positions in `to` for one in `from`, and gets the size of the former.
  template <class OnAxis>
  Indices partners(int64_t index, const Shape& from, const Shape& to, OnAxis on_axis) const {
    const auto at = coordinates(index, from);
    Indices found = {at[0] * from[1] + at[1]};
    for (size_t i = 0; i < axes_.size(); ++i) {
      const Indices positions = on_axis(axes_[i], at[2 + i], to[2 + i]);
      const Indices outer = std::exchange(found, {});
      found.reserve(outer.size() * positions.size());
      for (const int64_t start : outer) {
        for (const int64_t position : positions) found.push_back(start * to[2 + i] + position);
      }
    }
    return found;
  }

  Shape input_;
  Shape output_;
  std::vector<WindowAxis> axes_;
  bool counts_pads_;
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
