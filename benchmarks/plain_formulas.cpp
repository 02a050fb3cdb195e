#include "plain_formulas.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "cases/instance.h"
#include "cases/read_case.h"

namespace ulpgate {
namespace {

Words softmax_formula() {
  return {"p = exp(x - max(x, axis=axis, keepdims=True))",
          "y = p / sum(p, axis=axis, keepdims=True)"};
}

Words layer_norm_formula(const Problem& problem) {
  const int64_t first = problem.attributes.integer("axis");
  const Indices axes = index_range(first, std::ssize(problem.shape("x")) - first);
  const std::string along = fmt::format("axis=({}), keepdims=True", fmt::join(axes, ", "));
  return {fmt::format("centred = x - mean(x, {})", along),
          fmt::format("variance = mean(centred * centred, {})", along),
          fmt::format("y = centred / sqrt(variance + epsilon) * scale{}",
                      problem.has("bias") ? " + bias" : "")};
}

Words attention_formula(const Problem& problem) {
  std::string scores = "q @ swapaxes(repeat(k, group, axis=1), 2, 3) * scale";
  if (problem.has("mask")) scores += " + mask";
  if (problem.attributes.flag("is_causal"))
    scores = "where(arange(k.shape[2]) <= arange(q.shape[2])[:, None], " + scores + ", -inf)";
  // A mask may hide every key of a row, which then is zero.
  const bool may_hide_all = problem.has("mask");
  return {"group = q.shape[1] // k.shape[1]",
          "s = " + scores,
          "top = max(s, axis=-1, keepdims=True)",
          may_hide_all ? "p = exp(s - where(top > -inf, top, 0))" : "p = exp(s - top)",
          "total = sum(p, axis=-1, keepdims=True)",
          "weighted = p @ repeat(v, group, axis=1)",
          may_hide_all ? "y = weighted / where(top > -inf, total, 1)" : "y = weighted / total"};
}

}  // namespace

Case with_plain_formula(Case source) {
  const Problem problem = problem_of(instances_on(source, {}).front());
  const Words formula = source.op == "softmax"      ? softmax_formula()
                        : source.op == "layer_norm" ? layer_norm_formula(problem)
                                                    : attention_formula(problem);
  Words inputs;
  for (const auto& [name, input] : problem.inputs)
    inputs.push_back(fmt::format(R"("{}": {{"shape": [{}]}})", name, fmt::join(input.shape, ", ")));
  const std::string text =
      fmt::format(R"({{"name": "plain", "op": "{}", "formula": ["{}"], "inputs": {{{}}}}})",
                  source.op, join(formula, R"(", ")"), join(inputs, ", "));
  source.formula = read_case(JsonNode::parse(text, source.name), source.name).formula;
  return source;
}

}  // namespace ulpgate
