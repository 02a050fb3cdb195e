// ONNX's LayerNormalization, RMSNormalization and BatchNormalization, and their gradients. They
// differ in their rows, and in where the mean and the variance come from.
#include <algorithm>

#include "ops/op.h"
#include "problem/case_rng.h"
#include "reference/rows.h"
#include "support/error.h"

namespace ulpgate {
namespace {

const std::string row_means = "mean";
const std::string row_scales = "inv_std_dev";
const std::string normalized_values = "normalized";

const std::string unbiased_variance = "an unbiased variance, which divides by n - 1";
const std::string epsilon_outside = "epsilon added after the square root";
const std::string one_pass_variance =
    "a variance taken as E[x^2] - E[x]^2, which loses these digits to cancellation";

enum class Statistics { measured, uncentred, given };

// (x - mean) * scale is the normalised x.
struct Moments {
  // Kernels often scale x and the mean apart and subtract last, so each is rounded.
  Moments(const Rows& rows, Statistics statistics)
      : x(rows.load("x")),
        mean(rows.context.shared(rows.context.intermediate(mean_of(rows, statistics), row_means))),
        centred(prescaled(x) - mean),
        scale(rows.context.intermediate(1 / standard_deviation(rows, statistics), row_scales)) {
    scale = unspecified_with(rows.context.shared(scale), within_range(mean * scale));
    // Measured statistics overflow before either of these can.
    if (statistics == Statistics::given)
      centred = unspecified_with(within_range(centred), within_range(x * scale));
  }

  Noisy mean_of(const Rows& rows, Statistics statistics) const {
    if (statistics == Statistics::measured) return rows.mean(x);
    // And the mean is rounded again with the bias.
    if (statistics == Statistics::given) return prescaled(prescaled(rows.load_per_row("mean")));
    return Noisy::zeros(rows.context.model.accumulator, rows.numbers.size());
  }

  Noisy standard_deviation(const Rows& rows, Statistics statistics) const {
    const double epsilon = rows.context.problem.attributes.real("epsilon");
    return rows.context.convention == epsilon_outside
               ? epsilon + sqrt(variance_and(0, rows, statistics))
               : sqrt(variance_and(epsilon, rows, statistics));
  }

  Noisy variance_and(double epsilon, const Rows& rows, Statistics statistics) const {
    if (statistics == Statistics::given) return epsilon + rows.load_per_row("variance");
    const std::string& convention = rows.context.convention;
    if (convention == one_pass_variance) return epsilon + (rows.mean(squared(x)) - squared(mean));
    if (convention == unbiased_variance)
      return epsilon + 1.0L / (rows.length - 1) * rows.sum(squared(centred));
    // The mean's error is in every term, so its square does not average out.
    return epsilon + squared(mean.error()) + rows.mean(squared(centred));
  }

  // The sum of `weights` times the normalised x, to all of whose terms the mean's error adds alike.
  Noisy projection(const Rows& rows, const Noisy& weights) const {
    const Noisy scaled_last =
        scale * (rows.sum(weights * centred) + mean.error() * rows.sum(weights));
    return unspecified_with(scaled_last, rows.sum(weights * within_range(centred * scale)));
  }

  Noisy x;
  Noisy mean;
  Noisy centred;
  Noisy scale;
};

// The sums of dy times the normalised x, given the moments of each term's row.
Noisy sum_across_rows(const Rows& columns, const Noisy& means, const Noisy& scales) {
  const Noisy dy = columns.load("dy");
  const Noisy centred = prescaled(columns.load("x")) - means;
  const Noisy sums =
      columns.sum(dy * columns.context.intermediate(centred * scales, normalized_values));
  // Equal rows, or a rounded 1/length, put every row's mean out in the same direction.
  Expected mean = means.expected();
  std::ranges::transform(mean.deviation, mean.value, mean.deviation.begin(),
                         [](double error, double value) { return std::copysign(error, value); });
  const Noisy shifts = Noisy::input(columns.context.model.accumulator, mean.deviation) * scales;
  return with_more_noise(sums, squared(columns.sum(dy * shifts)).values());
}

class Norm {
 public:
  explicit Norm(const Context& context)
      : context_(context),
        by_channel_(context.problem.attributes.contains("training_mode")),
        statistics_(context.problem.op.starts_with("rms") ? Statistics::uncentred
                    : by_channel_ && !context.problem.attributes.flag("training_mode")
                        ? Statistics::given
                        : Statistics::measured),
        layout_(context.problem.shape("x"), row_axes()) {}

  Reference reference(const std::string& output) const {
    if (output == "dbias")
      return row_sums(context_, "dy", by_channel_ ? row_axes() : parameter_axes("bias"));
    if (output == "dscale") return scale_gradient();
    return per_element(context_, layout_,
                       [self = *this, forward = output == "y"](const Rows& rows) {
                         return forward ? self.normalised(rows) : self.input_gradient(rows);
                       });
  }

 private:
  Axes row_axes() const {
    const int64_t rank = std::ssize(context_.problem.shape("x"));
    const int64_t first = by_channel_ ? 1 : context_.problem.attributes.integer("axis");
    Axes axes = index_range(first, rank - first);
    if (by_channel_) axes.front() = 0;
    return axes;
  }

  Axes parameter_axes(const std::string& name) const {
    return broadcast_axes(context_.problem.shape(name), context_.problem.shape("x"));
  }

  Noisy parameter(const Rows& rows, const std::string& name) const {
    return by_channel_ ? rows.load_per_row(name) : rows.load(name);
  }

  Noisy normalised(const Rows& rows) const {
    const Moments moments(rows, statistics_);
    const Noisy y =
        context_.intermediate(within_range(moments.centred * moments.scale), normalized_values) *
        parameter(rows, "scale");
    return context_.problem.has("bias") ? within_range(y) + prescaled(parameter(rows, "bias")) : y;
  }

  Noisy input_gradient(const Rows& rows) const {
    const Moments moments(rows, statistics_);
    const Noisy dy = rows.load("dy");
    const Noisy scaled = prescaled(within_range(dy * parameter(rows, "scale")));
    if (statistics_ == Statistics::given)
      return unspecified_with(scaled * moments.scale, within_range(dy * moments.scale));
    const Noisy along_x = moments.centred * moments.scale *
                          context_.shared(1.0L / rows.length * moments.projection(rows, scaled));
    const Noisy rest = scaled - along_x;
    return (statistics_ == Statistics::measured ? rest - context_.shared(rows.mean(scaled))
                                                : rest) *
           moments.scale;
  }

  Reference scale_gradient() const {
    const auto of_moments = [statistics = statistics_](auto pick) {
      return [=](const Rows& rows) { return pick(rows, Moments(rows, statistics)); };
    };
    if (by_channel_) {
      return per_row(context_, layout_, of_moments([](const Rows& rows, const Moments& moments) {
                       return rows.length == 0 ? rows.sum(moments.x)
                                               : moments.projection(rows, rows.load("dy"));
                     }));
    }
    // These sums run across the rows.
    const auto of_all_rows = [&](Noisy Moments::*moment) {
      return std::make_shared<const Noisy>(of_each_row(
          context_, layout_, of_moments([=](auto&, const Moments& of) { return of.*moment; })));
    };
    Reference sums =
        per_row(context_, {layout_.shape, parameter_axes("scale")},
                [means = of_all_rows(&Moments::mean), scales = of_all_rows(&Moments::scale),
                 length = element_count(layout_.along)](const Rows& columns) {
                  Indices rows = columns.positions;
                  for (int64_t& position : rows) position /= length;
                  return sum_across_rows(columns, means->gather(rows), scales->gather(rows));
                });
    // Every sum has the errors of the same rows' moments.
    sums.independent_errors = std::min(sums.independent_errors, element_count(layout_.across));
    sums.share_before_a_tile = 1;
    return sums;
  }

  const Context& context_;
  bool by_channel_;
  Statistics statistics_;
  RowLayout layout_;
};

Reference norm_reference(const Context& context, const std::string& output) {
  Reference plain = Norm(context).reference(output);
  if (output == "y" || output == "dbias") return plain;
  // Whether an infinite dy gives an infinity or NaN depends on how the terms are grouped.
  return followed_by(std::move(plain), [](const Indices&, const Noisy& gradient) {
    return unspecified_where(gradient, is_not_finite, gradient);
  });
}

void check_epsilon(const Problem& problem) {
  if (problem.attributes.real("epsilon") < 0) reject("epsilon cannot be negative");
}

OutputShapes layer_shape(Problem& problem) {
  const Shape& x = problem.shape("x");
  check_epsilon(problem);
  problem.attributes["axis"] = normalised_axis(problem.attributes.integer("axis"), x);
  for (const char* name : {"scale", "bias"}) {
    if (problem.has(name) && !broadcasts_to(problem.shape(name), x))
      reject("{} does not broadcast to x", name);
  }
  return {{"y", x}};
}

// Without training_mode, it is inference if there are statistics to use.
OutputShapes batch_shape(Problem& problem) {
  const Shape& x = problem.shape("x");
  check_epsilon(problem);
  if (x.size() < 2) reject("x must be [batch, channels, ...]");
  for (const char* name : {"scale", "bias", "mean", "variance"}) {
    if (problem.has(name)) problem.require_shape(name, {x[1]});
  }
  problem.attributes.emplace("training_mode",
                             int64_t{problem.has("mean") || problem.has("variance") ? 0 : 1});
  if (!problem.attributes.flag("training_mode") &&
      !(problem.has("mean") && problem.has("variance"))) {
    reject("inference needs both mean and variance");
  }
  return {{"y", x}};
}

void draw_parameters(CaseRng& rng, Problem& problem, const Shape& shape) {
  problem.add_input("scale", shape);
  if (!rng.one_in(3)) problem.add_input("bias", shape);
  problem.attributes["epsilon"] = rng.pick<double>({1e-5, 1e-5, 1e-12, 1e-3});
}

// With the inner results and the conventions that all of them share.
Op as_norm(Op op) {
  op.other_conventions = {epsilon_outside};
  op.inner_results = {row_scales};
  if (!op.name.starts_with("rms")) {
    op.other_conventions.insert(op.other_conventions.end(), {unbiased_variance, one_pass_variance});
    op.inner_results.insert(op.inner_results.begin(), row_means);
  }
  op.inner_results.push_back(normalized_values);
  return op;
}

Op layer_op(std::string name) {
  return {.name = std::move(name),
          .inputs = {{"x"}, {"scale"}, {"bias", true}},
          .attributes = {integer_attribute("axis", -1),
                         real_attribute("epsilon", 1e-5),
                         {"stash_type", AttributeSpec::Kind::integer}},
          .shape_rule = layer_shape,
          .reference = norm_reference,
          .draw =
              [](CaseRng& rng, Problem& problem) {
                const Shape x = rng.shape(rng.between(2, 3), 4000);
                const int64_t axis = rng.one_in(4) ? -2 : -1;
                problem.add_input("x", x);
                problem.attributes["axis"] = axis;
                draw_parameters(rng, problem, {x.end() + axis, x.end()});
              },
          .parallel_axes =
              [](const Problem& problem, const std::string& input) {
                const int64_t rank = std::ssize(problem.shape("x"));
                const int64_t first = problem.attributes.integer("axis");
                return broadcast_along(problem.shape(input), rank,
                                       index_range(first, rank - first));
              }};
}

const Op layer_norm = layer_op("layer_norm");
const Op rms_norm = layer_op("rms_norm");
const Op batch_norm = {.name = "batch_norm",
                       .inputs = {{"x"},
                                  {"scale"},
                                  {"bias", true},
                                  {"mean", true},
                                  {"variance", true, InputSpec::Kind::positive}},
                       .attributes = {real_attribute("epsilon", 1e-5),
                                      {"training_mode", AttributeSpec::Kind::flag},
                                      {"momentum", AttributeSpec::Kind::real}},
                       .shape_rule = batch_shape,
                       .reference = norm_reference,
                       .draw = [](CaseRng& rng, Problem& problem) {
                         Shape x = rng.shape(rng.between(1, 4), 200);
                         x.insert(x.begin() + 1, rng.size(33));
                         problem.add_input("x", x);
                         draw_parameters(rng, problem, {x[1]});
                         if (rng.one_in(2)) return;
                         problem.add_input("mean", {x[1]});
                         problem.add_input("variance", {x[1]});
                       }};

Op norm_gradient(const Op& forward) {
  Op op = as_norm(gradient_op(forward, {"x", "scale", "bias"}, norm_reference));
  // The mean and the scale of each row.
  op.held_values = [](const Problem& problem) -> int64_t {
    if (!problem.attributes.contains("axis")) return 0;
    const Shape& x = problem.shape("x");
    return 2 * element_count({x.begin(), x.begin() + problem.attributes.integer("axis")});
  };
  return op;
}

const RegisterOps norm_ops({as_norm(layer_norm), as_norm(rms_norm), as_norm(batch_norm),
                            norm_gradient(layer_norm), norm_gradient(rms_norm),
                            norm_gradient(batch_norm)});

}  // namespace
}  // namespace ulpgate
