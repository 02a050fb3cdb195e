#include "cases/read_formula.h"

#include "cases/read_attributes.h"
#include "cases/read_tensor.h"
#include "formula/formula_op.h"
#include "formula/parse.h"

namespace ulpgate {
namespace {

Words keys_of(const JsonNode& parent, const std::string& key) {
  const auto node = parent.find(key);
  return node ? names_in(node->members()) : Words();
}

bool has_signature(const JsonNode& parent, const Op& op, const Formula& formula) {
  Words inputs = keys_of(parent, "inputs");
  for (const InputSpec& input : op.inputs) {
    if (std::erase(inputs, input.name) == 0 && !input.optional) return false;
  }
  Words attributes = keys_of(parent, "attrs");
  for (const AttributeSpec& spec : op.attributes) std::erase(attributes, spec.name);
  std::erase_if(attributes,
                [&](const std::string& name) { return formula.free_names.contains(name); });
  return attributes.empty() &&
         std::ranges::all_of(inputs, std::bind_front(contains, parameter_names(parent)));
}

Words output_names(const JsonNode& parent, const Formula& formula) {
  const Words assigned(formula.assigned_names.begin(), formula.assigned_names.end());
  Words outputs = keys_of(parent, "outputs");
  if (!outputs.empty()) {
    parent.at("outputs").allow_keys(assigned, "assigned name");
    return outputs;
  }
  if (!contains(assigned, "y"))
    parent.at("formula").reject(R"(it assigns no y; name its results in "outputs")");
  return {"y"};
}

}  // namespace

std::shared_ptr<const Formula> read_formula(const JsonNode& parent) {
  const JsonNode node = parent.at("formula");
  if (!is_plain_name(parent.at("op").text()))
    parent.at("op").reject("use letters, digits and ._+- in an op's name");
  Words lines;
  for (const JsonNode& line : node.items()) lines.push_back(line.text());
  Formula formula = node.locating_errors([&] { return parse_formula(lines); });
  for (const std::string& input : keys_of(parent, "inputs")) {
    if (parent.find("attrs") && parent.at("attrs").find(input))
      parent.at("attrs").at(input).reject("an input has this name too");
  }
  formula.outputs = output_names(parent, formula);
  formula.op = &formula_op();
  const Op* built_in = find_op(parent.at("op").text());
  if (built_in != nullptr && has_signature(parent, *built_in, formula)) formula.namesake = built_in;
  return std::make_shared<const Formula>(std::move(formula));
}

Attributes read_formula_attributes(const JsonNode& parent, const Formula& formula) {
  Attributes attributes = read_free_attributes(parent);
  if (formula.namesake == nullptr) return attributes;
  for (const AttributeSpec& spec : formula.namesake->attributes) {
    if (attributes.contains(spec.name))
      attributes[spec.name] = read_attribute(parent.at("attrs").at(spec.name), spec);
  }
  return attributes;
}

Words roundable_names(const std::string& op, const Formula* formula) {
  std::set<std::string> names = {dequantised_values};
  const auto add_inner_results = [&](const std::string& name) {
    if (const Op* found = find_op(name))
      names.insert(found->inner_results.begin(), found->inner_results.end());
  };
  if (formula == nullptr) {
    add_inner_results(op);
  } else {
    names.insert(formula->assigned_names.begin(), formula->assigned_names.end());
    names.insert(formula->free_names.begin(), formula->free_names.end());
    for (const Term& term : formula->terms) {
      if (term.kind == Term::Kind::call || term.text == "@")
        add_inner_results(term.text == "@" ? "matmul" : term.text);
    }
  }
  return {names.begin(), names.end()};
}

}  // namespace ulpgate
