#include "ops/op.h"

#include <algorithm>

#include "support/error.h"

namespace ulpgate {
namespace {

std::map<std::string, Op>& registry() {
  static std::map<std::string, Op> ops;
  return ops;
}

void complete_epilogue(Problem& problem) {
  if (problem.epilogue.empty()) return;
  if (problem.outputs.size() != 1 || !problem.outputs.contains("y")) {
    reject("an epilogue needs an op whose only output is y");
  }
  const Shape& output = problem.outputs.at("y").shape;
  for (Step& step : problem.epilogue) {
    add_defaults(registry().at(step.op), step.attributes);
    if (!step.input.empty() && !broadcasts_to(problem.shape(step.input), output)) {
      reject("the epilogue's input {} {} does not broadcast to the output {}",
             in_quotes(step.input), format_list(problem.shape(step.input)), format_list(output));
    }
  }
}

}  // namespace

AttributeSpec flag_attribute(std::string name, bool fallback) {
  return {std::move(name), AttributeSpec::Kind::flag, int64_t{fallback ? 1 : 0}};
}

AttributeSpec integer_attribute(std::string name, int64_t fallback) {
  return {std::move(name), AttributeSpec::Kind::integer, fallback};
}

AttributeSpec real_attribute(std::string name, double fallback) {
  return {std::move(name), AttributeSpec::Kind::real, fallback};
}

AttributeSpec integers_attribute(std::string name) {
  return {std::move(name), AttributeSpec::Kind::integers};
}

AttributeSpec word_attribute(std::string name, Words words) {
  return {std::move(name), AttributeSpec::Kind::word, words.front(), std::move(words)};
}

InputSpec::Kind Op::kind_of(const std::string& input) const {
  const auto spec = std::ranges::find(inputs, input, &InputSpec::name);
  return spec == inputs.end() ? InputSpec::Kind::real : spec->kind;
}

Op gradient_op(const Op& forward, const Words& inputs, MakeReference reference,
               std::function<int64_t(const Problem&)> longest_sum) {
  Op op = {.name = forward.name + "_grad",
           .inputs = forward.inputs,
           .attributes = forward.attributes,
           .shape_rule = {},
           .reference = std::move(reference),
           .draw = {},
           .longest_sum = std::move(longest_sum),
           .keeps_integers = forward.keeps_integers};
  if (op.longest_sum) op.inner_results = forward.inner_results;
  op.inputs.push_back({"dy"});
  op.shape_rule = [inputs, rule = forward.shape_rule](Problem& problem) {
    problem.require_shape("dy", rule(problem).at("y"));
    OutputShapes shapes;
    for (const std::string& input : inputs) {
      if (problem.has(input)) shapes["d" + input] = problem.shape(input);
    }
    return shapes;
  };
  op.draw = [forward](CaseRng& rng, Problem& problem) {
    forward.draw(rng, problem);
    Problem completed = problem;
    add_defaults(forward, completed.attributes);
    problem.add_input("dy", forward.shape_rule(completed).at("y"));
  };
  return op;
}

Op keeping_integers(Op op) {
  op.keeps_integers = true;
  return op;
}

Axes broadcast_along(const Shape& input, size_t rank, const Axes& mixed) {
  Axes axes = index_range(static_cast<int64_t>(rank) - std::ssize(input), std::ssize(input));
  for (const int64_t axis : mixed) std::ranges::replace(axes, axis, mixed_axis);
  return axes;
}

RegisterOps::RegisterOps(const std::vector<Op>& ops) {
  for (const Op& op : ops) registry().emplace(op.name, op);
}

double terms_of(const Problem& problem) {
  const Op* op = op_of(problem);
  return op != nullptr && op->longest_sum ? static_cast<double>(op->longest_sum(problem)) : 1;
}

int64_t normalised_axis(int64_t axis, const Shape& shape) {
  const int64_t rank = std::ssize(shape);
  if (axis < -rank || axis >= rank) reject("there is no axis {} at rank {}", axis, rank);
  return axis < 0 ? axis + rank : axis;
}

const Op* find_op(const std::string& name) {
  const auto found = registry().find(name);
  return found == registry().end() ? nullptr : &found->second;
}

Words op_names() { return names_in(registry()); }

void add_defaults(const Op& op, Attributes& attributes) {
  for (const AttributeSpec& spec : op.attributes) {
    if (spec.fallback) attributes.emplace(spec.name, *spec.fallback);
  }
}

DType default_type(const Op* op, const std::string& output, DType of_problem) {
  const bool is_statistic = op != nullptr && contains(op->optional_outputs, output);
  return is_statistic && of_problem != DType::f64 ? DType::f32 : of_problem;
}

void complete(Problem& problem, const Words& listed) {
  const Op& op = *op_of(problem);
  add_defaults(op, problem.attributes);
  for (const std::string& name : op.optional_outputs) {
    if (contains(listed, name)) problem.outputs[name] = {};
  }
  for (auto& [name, shape] : op.shape_rule(problem)) {
    element_count(shape);
    problem.outputs[name] = {default_type(&op, name, problem.dtype), std::move(shape)};
  }
  complete_epilogue(problem);
}

std::string unknown_output(const Problem& problem, const std::string& name) {
  Words names = names_in(problem.outputs);
  for (const std::string& optional : op_of(problem)->optional_outputs) {
    if (!contains(names, optional)) names.push_back(optional);
  }
  return unknown_word("output", name, names);
}

Attributes without_later_defaults(const Op& op, Attributes attributes) {
  for (const AttributeSpec& spec : op.attributes) {
    if (spec.added_later && attributes.contains(spec.name) &&
        attributes.at(spec.name) == spec.fallback)
      attributes.erase(spec.name);
  }
  return attributes;
}

Problem without_later_defaults(Problem problem) {
  if (const Op* op = signature_of(problem))
    problem.attributes = without_later_defaults(*op, problem.attributes);
  for (Step& step : problem.epilogue)
    step.attributes = without_later_defaults(registry().at(step.op), step.attributes);
  return problem;
}

Tensor additive_mask(const Tensor& flags) {
  std::vector<double> values = flags.load(0, flags.count());
  for (double& value : values) value = value != 0 ? 0 : -INFINITY;
  return Tensor::of(DType::f32, flags.shape(), values);
}

}  // namespace ulpgate
