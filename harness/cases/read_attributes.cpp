#include "cases/read_attributes.h"

#include <algorithm>

namespace ulpgate {
namespace {

template <class Read>
auto read_list(const JsonNode& node, Read read) {
  std::vector<decltype(read(node))> list;
  std::ranges::transform(node.items(), std::back_inserter(list), read);
  return list;
}

}  // namespace

Attribute read_attribute(const JsonNode& node, const AttributeSpec& spec) {
  const auto integer = [](const JsonNode& item) {
    return item.integer(-max_elements, max_elements);
  };
  if (spec.kind == AttributeSpec::Kind::flag) return int64_t{node.flag() ? 1 : 0};
  if (spec.kind == AttributeSpec::Kind::integer) return integer(node);
  if (spec.kind == AttributeSpec::Kind::real) return node.number();
  if (spec.kind == AttributeSpec::Kind::word) return spec.words[node.choice(spec.name, spec.words)];
  return read_list(node, integer);
}

Attribute read_free_attribute(const JsonNode& node) {
  if (node.is_text()) return node.text();
  if (node.is_flag()) return read_attribute(node, {"", AttributeSpec::Kind::flag});
  if (std::ranges::all_of(node.items(), &JsonNode::is_integer)) {
    return read_attribute(
        node, {"", node.is_list() ? AttributeSpec::Kind::integers : AttributeSpec::Kind::integer});
  }
  if (!node.is_list()) return node.number();
  return read_list(node, [](const JsonNode& item) { return item.number(); });
}

const Op& read_op(const JsonNode& name) {
  static const Words names = op_names();
  if (!contains(names, name.text()))
    name.reject(unknown_word("op", name.text(), names) + R"( (any other op needs a "formula"))");
  return *find_op(name.text());
}

Attributes read_attributes(const JsonNode& parent, const Op& op) {
  Attributes attributes;
  const auto node = parent.find("attrs");
  if (!node) return attributes;
  Words names;
  for (const AttributeSpec& spec : op.attributes) names.push_back(spec.name);
  node->allow_keys(names, op.name + " attribute");
  for (const AttributeSpec& spec : op.attributes) {
    if (const auto value = node->find(spec.name))
      attributes[spec.name] = read_attribute(*value, spec);
  }
  return attributes;
}

Attributes read_free_attributes(const JsonNode& parent) {
  Attributes attributes;
  if (const auto node = parent.find("attrs")) {
    for (const auto& [name, value] : node->members()) attributes[name] = read_free_attribute(value);
  }
  return attributes;
}

Words check_input_names(const JsonNode& inputs, const Op& op, const std::vector<Step>& epilogue,
                        const Words& parameters) {
  Words names;
  Words required;
  for (const InputSpec& input : op.inputs) {
    names.push_back(input.name);
    if (!input.optional) required.push_back(input.name);
  }
  for (const Step& step : epilogue) {
    if (step.input.empty()) continue;
    names.push_back(step.input);
    required.push_back(step.input);
  }
  Words allowed = names;
  std::ranges::copy(parameters, std::back_inserter(allowed));
  inputs.allow_keys(allowed, op.name + " input");
  for (const std::string& name : required) inputs.at(name);
  return names;
}

}  // namespace ulpgate
