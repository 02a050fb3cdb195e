#include "call/unreadable.h"

#include <fmt/format.h>

#include <algorithm>

namespace ulpgate {
namespace {

// One of the four float types throughout, but for an op's i32 indices and its statistics.
bool has_plain_types(const Problem& problem, const Op* op) {
  const DType dtype =
      problem.outputs.empty() ? problem.dtype : problem.outputs.rbegin()->second.dtype;
  const auto plain_output = [&](const auto& output) {
    return output.second.dtype == default_type(problem.formula ? nullptr : op, output.first, dtype);
  };
  const auto plain_input = [&](const auto& input) {
    const InputSpec::Kind kind = op != nullptr ? op->kind_of(input.first) : InputSpec::Kind::real;
    return input.second.dtype == dtype || (input.second.dtype == DType::i32 && holds_indices(kind));
  };
  return is_plain_float(dtype) && std::ranges::all_of(problem.outputs, plain_output) &&
         std::ranges::all_of(problem.inputs, plain_input);
}

// What the problem uses that its ops gained after their release, as OP.NAME.
Words later_parts(const Problem& problem,
                  const std::function<const Op*(const std::string&)>& find) {
  Words parts;
  const Op* own = problem.formula ? problem.formula->namesake : find(problem.op);
  if (own != nullptr && own->later_forms) {
    for (const std::string& form : own->later_forms(problem))
      parts.push_back(own->name + "." + form);
  }
  std::vector<Step> steps = problem.epilogue;
  steps.push_back({problem.op, problem.attributes});
  for (const Step& step : steps) {
    const Op* op = find(step.op);
    if (op == nullptr) continue;
    const Attributes given = without_later_defaults(*op, step.attributes);
    for (const AttributeSpec& spec : op->attributes) {
      if (spec.added_later && given.contains(spec.name))
        parts.push_back(op->name + "." + spec.name);
    }
  }
  return parts;
}

// As a plugin reports them, and in words.
std::map<std::string, std::string> features_of(const Operand& operand, const Problem& problem) {
  const auto& [scale, zero_point, block] = operand.quantisation;
  std::map<std::string, std::string> features;
  if (!scale.empty()) features["scale"] = "a scale";
  if (!zero_point.empty()) features["zero_point"] = "a zero point";
  if (!scale.empty() && problem.inputs.at(scale).is_quantised())
    features["nested_scale"] = "two scales";
  return features;
}

}  // namespace

std::string unreadable_part(const Problem& problem, const Reply& handshake,
                            const std::function<const Op*(const std::string&)>& find) {
  const bool plain = has_plain_types(problem, find(problem.op));
  std::string of_own_type;
  for (const Operands* operands : {&problem.inputs, &problem.outputs}) {
    for (const auto& [name, operand] : *operands) {
      if (!plain && !contains(handshake.all("tensor_type"), name_of(operand.dtype))) {
        std::string part = fmt::format("{}:{}", name, name_of(operand.dtype));
        // One that stands out says more than one of the case's own type.
        if (operand.dtype != problem.dtype) return part;
        if (of_own_type.empty()) of_own_type = part;
      }
      for (const auto& [feature, words] : features_of(operand, problem)) {
        if (!contains(handshake.all("tensor_feature"), feature))
          return fmt::format("{} with {}", name, words);
      }
    }
  }
  if (!of_own_type.empty()) return of_own_type;
  for (const std::string& part : later_parts(problem, find)) {
    if (!contains(handshake.all("attribute"), part)) return part;
  }
  return "";
}

}  // namespace ulpgate
