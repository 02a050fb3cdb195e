#include "ops/op.h"

#include <algorithm>

#include "support/error.h"
#include "support/parallel.h"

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
           .longest_sum = std::move(longest_sum)};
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

RegisterOps::RegisterOps(const std::vector<Op>& ops) {
  for (const Op& op : ops) registry().emplace(op.name, op);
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

Attributes without_later_defaults(const Op& op, Attributes attributes) {
  for (const AttributeSpec& spec : op.attributes) {
    if (spec.added_later && attributes.contains(spec.name) &&
        attributes.at(spec.name) == spec.fallback)
      attributes.erase(spec.name);
  }
  return attributes;
}

Problem without_later_defaults(Problem problem) {
  if (const Op* op = find_op(problem.op))
    problem.attributes = without_later_defaults(*op, problem.attributes);
  for (Step& step : problem.epilogue)
    step.attributes = without_later_defaults(registry().at(step.op), step.attributes);
  return problem;
}

Reference reference_for(const Context& context, const std::string& output) {
  const Problem& problem = context.problem;
  Reference reference = registry().at(problem.op).reference(context, output);
  for (const Step& step : problem.epilogue) {
    const Formula& formula = registry().at(step.op).formula;
    const Shape& shape = problem.outputs.at(output).shape;
    reference = followed_by(std::move(reference), [&](const Indices& indices, const Noisy& so_far) {
      Block block = {{context.intermediate(within_range(so_far))}, step.attributes, context};
      if (!step.input.empty())
        block.operands.push_back(context.load_broadcast(step.input, indices, shape));
      return formula(block);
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
  // In bf16 itself nearly all must, for the projection clears only rows that are exact.
  const double bound = problem.dtype == DType::bf16 ? 96 : 256;
  const double largest = std::floor(std::sqrt(bound / std::sqrt(terms)));
  return Fill{Fill::Kind::probe, std::clamp(largest, 1.0, 8.0)};
}

Tensors reference_outputs(const Context& context, DType dtype, double deviations) {
  Tensors outputs;
  for (const auto& [name, operand] : context.problem.outputs) {
    const Tensor& output = outputs.emplace(name, Tensor(dtype, operand.shape)).first->second;
    const Reference reference = reference_for(context, name);
    parallel_for(reference.tile_count, [&](int64_t tile) {
      reference.evaluate(tile, [&](const Indices& indices, const Noisy& block) {
        std::vector<double> values = block.values();
        if (deviations != 0) {
          std::ranges::transform(
              values, block.expected().deviation, values.begin(),
              [&](double value, double deviation) { return value + deviations * deviation; });
        }
        for (size_t i = 0; i < indices.size(); ++i) output.store(indices[i], {&values[i], 1});
      });
    });
  }
  return outputs;
}

}  // namespace ulpgate
