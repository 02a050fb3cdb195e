#include "ops/op.h"

#include <algorithm>

#include "support/error.h"

namespace ulpgate {
namespace {

std::map<std::string, Op>& registry() {
  static std::map<std::string, Op> ops;
  return ops;
}

void add_defaults(const Op& op, Attributes& attributes) {
  for (const AttributeSpec& spec : op.attributes) {
    if (spec.fallback) attributes.emplace(spec.name, *spec.fallback);
  }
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

AttributeSpec integers_attribute(std::string name) {
  return {std::move(name), AttributeSpec::Kind::integers};
}

AttributeSpec word_attribute(std::string name, Words words) {
  return {std::move(name), AttributeSpec::Kind::word, words.front(), std::move(words)};
}

Op elementwise_op(std::string name, const Words& inputs, std::vector<AttributeSpec> attributes,
                  Formula formula) {
  const auto shape_rule = [inputs](const Problem& problem) {
    Shape shape;
    for (const std::string& input : inputs) shape = broadcast(shape, problem.shape(input));
    return OutputShapes{{"y", shape}};
  };
  const auto reference = [inputs, formula](const Context& context, const std::string& output) {
    const Shape& shape = context.problem.outputs.at(output).shape;
    return blockwise_reference(element_count(shape), [=, &context](const Indices& indices) {
      std::vector<Noisy> operands;
      for (const std::string& input : inputs) {
        operands.push_back(context.load_broadcast(input, indices, shape));
      }
      return formula(operands, context.problem.attributes);
    });
  };
  std::vector<InputSpec> specs;
  for (const std::string& input : inputs) specs.push_back({input});
  return {.name = std::move(name),
          .inputs = std::move(specs),
          .attributes = std::move(attributes),
          .shape_rule = shape_rule,
          .reference = reference,
          .formula = std::move(formula)};
}

RegisterOp::RegisterOp(Op op) {
  std::string name = op.name;
  registry().emplace(std::move(name), std::move(op));
}

const Op* find_op(const std::string& name) {
  const auto found = registry().find(name);
  return found == registry().end() ? nullptr : &found->second;
}

Words op_names() {
  Words names;
  for (const auto& [name, op] : registry()) names.push_back(name);
  return names;
}

void complete(Problem& problem) {
  const Op& op = registry().at(problem.op);
  add_defaults(op, problem.attributes);
  for (auto& [name, shape] : op.shape_rule(problem)) {
    element_count(shape);
    problem.outputs[name] = {problem.dtype, std::move(shape)};
  }
  complete_epilogue(problem);
}

Reference reference_for(const Context& context, const std::string& output) {
  const Problem& problem = context.problem;
  Reference reference = registry().at(problem.op).reference(context, output);
  for (const Step& step : problem.epilogue) {
    const Formula& formula = registry().at(step.op).formula;
    const Shape& shape = problem.outputs.at(output).shape;
    reference = followed_by(std::move(reference), [&](const Indices& indices, const Noisy& so_far) {
      std::vector<Noisy> operands = {context.intermediate(so_far)};
      if (!step.input.empty())
        operands.push_back(context.load_broadcast(step.input, indices, shape));
      return formula(operands, step.attributes);
    });
  }
  return reference;
}

std::optional<Fill> probe_fill(const Problem& problem, const Arithmetic& arithmetic) {
  const Op* op = find_op(problem.op);
  // Winograd's transforms divide, so their results are inexact even on integers.
  if (op == nullptr || !op->longest_sum || arithmetic.winograd_tile > 0) return std::nullopt;
  const auto terms = static_cast<double>(op->longest_sum(problem));
  if (terms == 0 || terms >= 0x1p24) return std::nullopt;
  // Typical sums stay below 256, where even bf16 holds every integer: a dropped term then shows
  // in any type, and lost precision does not pass for a wrong index.
  const double largest = std::floor(std::sqrt(256 / std::sqrt(terms)));
  return Fill{Fill::Kind::probe, std::clamp(largest, 1.0, 8.0)};
}

}  // namespace ulpgate
