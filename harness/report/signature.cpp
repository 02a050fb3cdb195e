#include "report/signature.h"

#include <fmt/format.h>

namespace ulpgate {
namespace {

std::string type_of(const AttributeSpec& spec) {
  if (spec.kind == AttributeSpec::Kind::word) return join(spec.words, " | ");
  if (spec.kind == AttributeSpec::Kind::flag) return "flag";
  if (spec.kind == AttributeSpec::Kind::integer) return "integer";
  return spec.kind == AttributeSpec::Kind::real ? "number" : "integers";
}

std::string default_of(const AttributeSpec& spec) {
  const Attribute& value = *spec.fallback;
  if (spec.kind == AttributeSpec::Kind::word) return std::get<std::string>(value);
  if (spec.kind == AttributeSpec::Kind::flag)
    return std::get<int64_t>(value) != 0 ? "true" : "false";
  if (spec.kind == AttributeSpec::Kind::integer) return std::to_string(std::get<int64_t>(value));
  if (spec.kind == AttributeSpec::Kind::real) return fmt::format("{}", std::get<double>(value));
  return format_list(std::get<std::vector<int64_t>>(value));
}

}  // namespace

std::string signature(const Op& op) {
  Words inputs;
  for (const InputSpec& input : op.inputs)
    inputs.push_back(input.optional ? "[" + input.name + "]" : input.name);
  std::string text = fmt::format("{}({})", op.name, join(inputs, ", "));
  for (const AttributeSpec& spec : op.attributes) {
    text += fmt::format("\n    {:20} {}", spec.name, type_of(spec));
    if (spec.fallback) text += ", default " + default_of(spec);
  }
  if (!op.inner_results.empty())
    text += fmt::format("\n    {:20} {}", "(may_round)", join(op.inner_results, ", "));
  return text;
}

}  // namespace ulpgate
