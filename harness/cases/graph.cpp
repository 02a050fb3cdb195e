#include "cases/graph.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "ops/op.h"
#include "support/error.h"

namespace ulpgate {
namespace {

std::set<std::string> dependents_of_parameters(const Graph& graph) {
  std::set<std::string> found(graph.training->parameters.begin(), graph.training->parameters.end());
  for (const GraphStep& step : graph.steps) {
    if (std::ranges::none_of(step.inputs,
                             [&](auto& input) { return found.contains(input.second); }))
      continue;
    for (const auto& [role, tensor] : step.outputs) found.insert(tensor);
  }
  return found;
}

}  // namespace

std::string gradient_name(const std::string& tensor) { return "grad(" + tensor + ")"; }

GraphSteps backward_steps(const Graph& graph) {
  const std::set<std::string> trained = dependents_of_parameters(graph);
  std::set<std::string> reached = {graph.training->loss};
  GraphSteps steps;
  for (auto forward = graph.steps.rbegin(); forward != graph.steps.rend(); ++forward) {
    const auto matters = [&](auto& output) {
      return reached.contains(output.second) && trained.contains(output.second);
    };
    if (std::ranges::none_of(forward->outputs, matters)) continue;
    GraphStep step = {"the gradient of " + forward->label, forward->op + "_grad",
                      forward->attributes, forward->inputs};
    if (forward->formula || find_op(step.op) == nullptr || !forward->outputs.contains("y"))
      reject("{}: {} has no gradient, so it cannot be trained through", forward->label,
             forward->op);
    for (const auto& output : forward->outputs) {
      if (output.first != "y" && matters(output))
        reject("{}: {}'s {} has no gradient, so it cannot be trained through", forward->label,
               forward->op, output.first);
    }
    step.inputs["dy"] = gradient_name(forward->outputs.at("y"));
    // A tensor that is read twice gets the sum of both gradients.
    GraphSteps sums;
    for (const auto& [role, tensor] : forward->inputs) {
      if (!trained.contains(tensor)) continue;
      const std::string whole = gradient_name(tensor);
      const bool first = reached.insert(tensor).second;
      const std::string part = first ? whole : fmt::format("{} by {}", whole, role);
      step.outputs["d" + role] = part;
      if (part != whole)
        sums.push_back(
            {"the sum of " + whole, "add", {}, {{"a", whole}, {"b", part}}, {{"y", whole}}});
    }
    steps.push_back(std::move(step));
    std::ranges::move(sums, std::back_inserter(steps));
  }
  for (const std::string& parameter : graph.training->parameters) {
    if (!reached.contains(parameter))
      reject("the loss does not depend on the parameter {}", in_quotes(parameter));
  }
  return steps;
}

GraphStep::Bindings with_parameters(GraphStep::Bindings inputs, const FindTensor& tensor) {
  // Each new role sorts after the one that it belongs to, so the loop comes to it too.
  for (const auto& [role, name] : inputs) {
    const Quantisation named = tensor(name).quantisation;
    if (!named.scale.empty()) inputs[role + "_scale"] = named.scale;
    if (!named.zero_point.empty()) inputs[role + "_zero_point"] = named.zero_point;
  }
  return inputs;
}

Problem step_problem(const GraphStep& step, DType dtype, const FindTensor& tensor) {
  Problem problem = {
      .op = step.op, .dtype = dtype, .attributes = step.attributes, .formula = step.formula};
  for (const auto& [role, name] : with_parameters(step.inputs, tensor)) {
    Quantisation& named = (problem.inputs[role] = tensor(name)).quantisation;
    if (!named.scale.empty()) named.scale = role + "_scale";
    if (!named.zero_point.empty()) named.zero_point = role + "_zero_point";
  }
  try {
    for (const auto& [role, input] : problem.inputs) {
      if (const InputSpec::Kind kind = op_of(step)->kind_of(role);
          holds_indices(kind) && !is_integer(input.dtype))
        reject("{} must be an input of {}", role,
               kind == InputSpec::Kind::labels ? "labels" : "lengths");
    }
    complete(problem, names_in(step.outputs));
    for (const auto& [role, name] : step.outputs) {
      if (!problem.outputs.contains(role)) throw InputError(unknown_output(problem, role));
    }
  } catch (const InputError& error) {
    Words shapes;
    for (const auto& [role, name] : step.inputs)
      shapes.push_back(printable(name) + " " + format_list(problem.shape(role)));
    reject("{}, {} of {}: {}", step.label, step.op, join(shapes, ", "), error.what());
  }
  return problem;
}

std::string canonical_key(const Graph& graph) {
  std::string text = graph.fallback;
  for (const GraphStep& step : graph.steps) {
    text += ";" + canonical_key(Problem{
                      .op = step.op, .attributes = step.attributes, .formula = step.formula});
    for (const auto* bindings : {&step.inputs, &step.outputs}) {
      for (const auto& [role, name] : *bindings) text += fmt::format(" {}={}", role, name);
    }
  }
  if (const auto& training = graph.training) {
    text += fmt::format(";train {} {} {} {} {} {} {}", training->loss,
                        join(training->parameters, ","), training->iterations, training->rate,
                        training->momentum, training->micro_batches, training->compares_gradients);
  }
  return text;
}

}  // namespace ulpgate
