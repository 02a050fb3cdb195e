#include "problem/problem.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "problem/formula.h"
#include "support/error.h"

namespace ulpgate {
namespace {

std::string key_of(const Attributes& attributes) {
  std::string text;
  for (const auto& [name, attribute] : attributes) {
    text += " " + name + "=";
    text += std::visit([](const auto& value) { return fmt::format("{}", value); }, attribute);
  }
  return text;
}

std::string key_of(const Operands& operands) {
  std::string text;
  for (const auto& [name, operand] : operands) {
    text += fmt::format(" {}:{}{}", name, name_of(operand.dtype), format_list(operand.shape));
    if (operand.strides) text += "/" + format_list(*operand.strides);
    if (!operand.alias.empty()) text += "@" + operand.alias;
    const auto& [scale, zero_point, block] = operand.quantisation;
    if (!zero_point.empty()) text += "-" + zero_point;
    if (!scale.empty()) text += "*" + scale;
    if (operand.is_quantised()) text += format_list(block);
  }
  return text;
}

}  // namespace

void Problem::require_shape(const std::string& input, const Shape& wanted) const {
  if (shape(input) != wanted) reject("{} must have the shape {}", input, format_list(wanted));
}

std::string canonical_key(const Problem& problem) {
  std::string text = problem.op + key_of(problem.attributes) + key_of(problem.inputs);
  for (const Step& step : problem.epilogue) {
    text += fmt::format(" | {}({}){}", step.op, step.input, key_of(step.attributes));
  }
  if (problem.formula) text += " formula=" + problem.formula->digest;
  return text + " ->" + key_of(problem.outputs);
}

}  // namespace ulpgate
