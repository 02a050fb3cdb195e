// ONNX's Softmax, LogSoftmax and SoftmaxCrossEntropyLoss, and their gradients.
#include <algorithm>

#include "noise/roundings.h"
#include "ops/op.h"
#include "problem/case_rng.h"
#include "reference/rows.h"
#include "support/error.h"

namespace ulpgate {
namespace {

Noisy probabilities(const Rows& rows) {
  Noisy x = rows.load("x");
  const Noisy largest = rows.max(x);
  const Noisy powers = rows.context.intermediate(exp(scaled_first(std::move(x)) - largest));
  return powers / rows.context.shared(rows.sum(powers));
}

Noisy logarithms(const Rows& rows) {
  const Noisy x = rows.load("x");
  const Noisy largest = rows.max(x);
  const Noisy shifted = scaled_first(x) - largest;
  const Noisy rest = log(rows.context.intermediate(rows.sum(exp(shifted))));
  // Many kernels add these two first, which rounds once more.
  const Noisy shift = rest + (largest + rest.without_noise()).error();
  // PyTorch rounds it too. That is within each value's own rounding, but adds up along a row.
  return shifted -
         rows.context.shared(rows.context.simulation ? rows.context.intermediate(shift) : shift);
}

Noisy softmax_gradient(const Rows& rows) {
  const Noisy y = rows.context.intermediate(probabilities(rows));
  const Noisy dy = rows.load("dy");
  return y * within_range(prescaled(dy) - rows.context.shared(rows.sum(dy * y)));
}

Noisy log_softmax_gradient(const Rows& rows) {
  const Noisy dy = rows.load("dy");
  return dy - exp(rows.context.intermediate(logarithms(rows))) * rows.context.shared(rows.sum(dy));
}

MakeReference along_axis(const RowFormula& formula) {
  return [formula](const Context& context, const std::string& /*output*/) {
    const Problem& problem = context.problem;
    return per_element(context, {problem.shape("x"), {problem.attributes.integer("axis")}},
                       formula);
  };
}

Op softmax_op(std::string name, const RowFormula& formula) {
  return {.name = std::move(name),
          .inputs = {{"x"}},
          .attributes = {integer_attribute("axis", -1)},
          .shape_rule =
              [](Problem& problem) {
                problem.attributes["axis"] =
                    normalised_axis(problem.attributes.integer("axis"), problem.shape("x"));
                return OutputShapes{{"y", problem.shape("x")}};
              },
          .reference = along_axis(formula),
          .draw =
              [](CaseRng& rng, Problem& problem) {
                const int64_t rank = rng.between(1, 4);
                problem.add_input("x", rng.shape(rank, 4000));
                problem.attributes["axis"] = rng.one_in(2) ? -1 : rng.between(0, rank - 1);
              },
          .parallel_axes =
              [](const Problem& problem, const std::string& input) {
                const Shape& shape = problem.shape(input);
                return broadcast_along(shape, shape.size(), {problem.attributes.integer("axis")});
              }};
}

// The loss has a row for each label.
class Loss {
 public:
  explicit Loss(const Context& context)
      : context_(context),
        labels_(context.inputs.at("labels")),
        reduction_(context.problem.attributes.text("reduction")),
        layout_(context.problem.shape("x"), {1}) {
    for (int64_t row = 0; row < labels_.count(); ++row) counted_ += is_ignored(row) ? 0 : 1;
  }

  Reference value() const {
    const RowFormula each = [self = *this](const Rows& rows) { return self.losses(rows); };
    if (reduction_ == "none") return per_row(context_, layout_, each);
    const Noisy total = reduced(sums(of_each_row(context_, layout_, each), 1, context_.model));
    Reference reference = blockwise_reference(1, [total](const Indices&) { return Noisy(total); });
    reference.share_before_a_tile = 1;
    return reference;
  }

  Reference gradient() const {
    return per_element(context_, layout_,
                       [self = *this](const Rows& rows) { return self.gradients(rows); });
  }

 private:
  int64_t label(int64_t row) const { return static_cast<int64_t>(labels_.at(row)); }

  bool is_ignored(int64_t row) const {
    const Attributes& attributes = context_.problem.attributes;
    return attributes.contains("ignore_index") && label(row) == attributes.integer("ignore_index");
  }

  // The mean of nothing is NaN to some kernels and 0 to others.
  Noisy reduced(const Noisy& sum) const {
    if (reduction_ != "mean") return sum;
    return counted_ == 0 ? sum.unspecified() : 1.0L / counted_ * sum;
  }

  Noisy losses(const Rows& rows) const {
    Indices labels;
    for (const int64_t row : rows.numbers) labels.push_back(is_ignored(row) ? -1 : label(row));
    return rows.pick(context_.intermediate(-logarithms(rows)), labels);
  }

  Noisy gradients(const Rows& rows) const {
    std::vector<double> one_hot(rows.positions.size());
    std::vector<double> weights(rows.numbers.size());
    std::vector<double> ignored(rows.positions.size());
    for (int64_t i = 0; i < std::ssize(rows.numbers); ++i) {
      const int64_t row = rows.numbers[i];
      if (is_ignored(row)) {
        std::fill_n(ignored.begin() + i * rows.count, rows.count, 1);
        continue;
      }
      if (const int64_t place = label(row) - rows.first; place >= 0 && place < rows.count)
        one_hot[i * rows.count + place] = 1;
      weights[i] = context_.inputs.at("dy").at(reduction_ == "none" ? row : 0);
    }
    const DType accumulator = context_.model.accumulator;
    const Noisy dy = context_.operand(Noisy::input(accumulator, weights));
    // An infinite dy gives infinities or NaN, as a kernel subtracts first or last.
    const Noisy weight = context_.intermediate(reduced(unspecified_where(dy, is_infinite, dy)));
    const Noisy dx = exp(context_.intermediate(logarithms(rows))) * weight -
                     Noisy::input(accumulator, one_hot) * weight;
    // Kernels skip an ignored row or multiply it by zero.
    return where(Noisy::input(accumulator, ignored), std::identity(),
                 unspecified_where(dx, is_nan, dx), dx);
  }

  const Context& context_;
  Tensor labels_;
  std::string reduction_;
  RowLayout layout_;
  int64_t counted_ = 0;
};

OutputShapes loss_shape(Problem& problem) {
  Shape labels = problem.shape("x");
  if (labels.size() < 2 || labels[1] == 0)
    reject("x must be [batch, classes, ...], with at least one class");
  labels.erase(labels.begin() + 1);
  problem.require_shape("labels", labels);
  return {{"y", problem.attributes.text("reduction") == "none" ? labels : Shape()}};
}

const Op softmax = softmax_op("softmax", probabilities);
const Op log_softmax = softmax_op("log_softmax", logarithms);
const Op loss = {
    .name = "softmax_cross_entropy",
    .inputs = {{"x"}, {"labels", false, InputSpec::Kind::labels}},
    .attributes = {word_attribute("reduction", {"mean", "sum", "none"}),
                   {"ignore_index", AttributeSpec::Kind::integer}},
    .shape_rule = loss_shape,
    .reference = [](const Context& context, auto&) { return Loss(context).value(); },
    .draw =
        [](CaseRng& rng, Problem& problem) {
          Shape shape = rng.shape(rng.between(1, 2), 40);
          problem.add_input("labels", shape);
          shape.insert(shape.begin() + 1, std::max<int64_t>(rng.size(100), 1));
          problem.add_input("x", shape);
          problem.attributes["reduction"] = rng.pick<std::string>({"mean", "mean", "sum", "none"});
          if (rng.one_in(4)) problem.attributes["ignore_index"] = int64_t{0};
        },
    .held_values = [](const Problem& problem) { return element_count(problem.shape("labels")); }};

const RegisterOps softmax_ops({softmax, log_softmax, loss,
                               gradient_op(softmax, {"x"}, along_axis(softmax_gradient)),
                               gradient_op(log_softmax, {"x"}, along_axis(log_softmax_gradient)),
                               gradient_op(loss, {"x"}, [](const Context& context, auto&) {
                                 return Loss(context).gradient();
                               })});

}  // namespace
}  // namespace ulpgate
