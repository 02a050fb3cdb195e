#include "cases/sweep.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <set>

#include "cases/instance.h"
#include "cases/read_attributes.h"
#include "cases/size_expression.h"

namespace ulpgate {
namespace {

constexpr size_t most_names = 32;

const AttributeSpec* attribute_named(const Case& source, const std::string& name) {
  const Op* op = signature_of(source);
  if (op == nullptr) return nullptr;
  const auto found = std::ranges::find(op->attributes, name, &AttributeSpec::name);
  return found == op->attributes.end() ? nullptr : &*found;
}

template <class Source, class Visit>
void for_each_spec(Source& source, Visit visit) {
  for (auto* tensors : {&source.inputs, &source.outputs}) {
    for (auto& entry : *tensors) visit(entry.second);
  }
}

void require_effect(const JsonNode& node, const std::string& name, const Case& base) {
  if (base.attributes.contains(name) && is_swept_attribute(base, name))
    node.reject(R"(it is in "attrs" too; give it in one place)");
  if (is_swept_size(base, name) || is_swept_attribute(base, name)) return;
  const Op* op = signature_of(base);
  Words names;
  for (const AttributeSpec& spec : op != nullptr ? op->attributes : std::vector<AttributeSpec>())
    names.push_back(spec.name);
  node.reject("no shape or stride uses this name" +
              (names.empty() ? "" : "; " + unknown_word(base.op + " attribute", name, names)));
}

std::vector<Attribute> read_values(const JsonNode& node, const std::string& name,
                                   const Case& base) {
  require_effect(node, name, base);
  const AttributeSpec* spec = attribute_named(base, name);
  const bool is_size = is_swept_size(base, name);
  if (is_size && spec != nullptr && spec->kind != AttributeSpec::Kind::integer)
    node.reject("this attribute is no integer, so a size cannot use it");
  std::vector<Attribute> values;
  std::set<std::string> seen;
  for (const JsonNode& item : node.items()) {
    if (spec != nullptr && spec->kind == AttributeSpec::Kind::integers && !item.is_list())
      node.reject(name + " is a list, so it is swept by a list of lists, such as [[1, 1], [2, 2]]");
    values.push_back(spec != nullptr ? read_attribute(item, *spec)
                     : is_size       ? Attribute(item.integer(-max_elements, max_elements))
                                     : read_free_attribute(item));
    if (!seen.insert(swept_text(values.back())).second) item.reject("this is in the list twice");
  }
  if (values.empty()) node.reject("the list is empty, so nothing would run");
  return values;
}

bool is_comparison(const std::string& pattern) { return pattern.find_first_of("<>=!") == 0; }

// Nothing if the comparisons are malformed.
std::optional<bool> satisfies(int64_t value, std::string comparisons) {
  std::erase(comparisons, ' ');
  bool all = true;
  for (const std::string& text : split(comparisons, ',')) {
    const std::string sign = text.substr(0, text.find_first_not_of("<>=!"));
    int64_t bound = 0;
    const auto [end, error] =
        std::from_chars(text.data() + sign.size(), text.data() + text.size(), bound);
    const std::map<std::string, bool> answers = {{"<", value < bound},   {"<=", value <= bound},
                                                 {">", value > bound},   {">=", value >= bound},
                                                 {"==", value == bound}, {"!=", value != bound}};
    if (error != std::errc() || *end != '\0' || !answers.contains(sign)) return std::nullopt;
    all = all && answers.at(sign);
  }
  return all;
}

std::string read_pattern(const JsonNode& node, const Attribute& example) {
  std::string pattern = swept_text(read_free_attribute(node));
  const bool of_integers = std::holds_alternative<int64_t>(example);
  if (is_comparison(pattern) && (!of_integers || !satisfies(0, pattern).has_value()))
    node.reject(R"(only whole numbers are compared, as in ">=64,<1024")");
  if (of_integers && (pattern == "true" || pattern == "false"))
    node.reject("write it without quotes");
  return pattern;
}

}  // namespace

Sweep::Sweep(const JsonNode& node, const Case& base) : grids_() {
  for (const JsonNode& item : node.items()) {
    auto& grid = grids_.emplace_back();
    for (const auto& [name, values] : item.members()) grid[name] = read_values(values, name, base);
    for (const auto& [name, none] : base.sweep) {
      if (is_swept_size(base, name)) item.at(name);
    }
  }
  if (grids_.empty()) node.reject("the list is empty, so nothing would run");
}

int64_t Sweep::count() const {
  int64_t total = 0;
  for (const auto& grid : grids_) {
    int64_t product = 1;
    for (const auto& [name, values] : grid)
      product = std::min(product * std::ssize(values), max_instances + 1);
    total = std::min(total + product, max_instances + 1);
  }
  return total;
}

std::vector<SweepPoint> Sweep::points() const {
  std::vector<SweepPoint> all;
  std::set<std::string> seen;
  for (const auto& grid : grids_) {
    std::vector<SweepPoint> points(1);
    for (const auto& [name, values] : grid) {
      for (const SweepPoint& point : std::exchange(points, {})) {
        for (const Attribute& value : values) points.emplace_back(point)[name] = value;
      }
    }
    for (SweepPoint& point : points) {
      if (seen.insert(describe(point)).second) all.push_back(std::move(point));
    }
  }
  return all;
}

std::map<std::string, Words> Sweep::read_patterns(const JsonNode& when) const {
  std::map<std::string, Words> patterns;
  for (const auto& grid : grids_) {
    for (const auto& [name, values] : grid) {
      const auto node = when.find(name);
      if (!node || patterns.contains(name)) continue;
      const std::vector<JsonNode> items = node->items();
      const bool is_one_list = std::holds_alternative<std::vector<int64_t>>(values.front()) &&
                               std::ranges::all_of(items, &JsonNode::is_integer);
      for (const JsonNode& item : is_one_list ? std::vector{*node} : items)
        patterns[name].push_back(read_pattern(item, values.front()));
    }
  }
  return patterns;
}

SweepPoint swept_names(const JsonNode& case_node) {
  SweepPoint names;
  const auto node = case_node.find("sweep");
  for (const JsonNode& grid : node ? node->items() : std::vector<JsonNode>()) {
    for (const auto& [name, values] : grid.members()) {
      if (!is_identifier(name)) values.reject("use letters, digits and _ in a swept name");
      if (name == "batch" || name == "seed" || contains(condition_keys, name))
        values.reject("ids or rules already use this name; choose another");
      names[name] = {};
      if (names.size() > most_names)
        node->reject(fmt::format("it has more than the limit of {} names", most_names));
    }
  }
  return names;
}

bool is_swept_attribute(const Case& source, const std::string& name) {
  if (source.formula && source.formula->free_names.contains(name) && !source.inputs.contains(name))
    return true;
  const bool is_own_op = !source.graph && signature_of(source) == nullptr;
  return is_own_op ? !is_swept_size(source, name) : attribute_named(source, name) != nullptr;
}

bool is_swept_size(const Case& source, const std::string& name) {
  bool used = false;
  const auto note = [&](const std::string& other) {
    used = used || other == name;
    return std::nullopt;
  };
  for_each_spec(source, [&](const TensorSpec& spec) {
    for (const auto* expressions : {&spec.swept_shape, &spec.swept_strides, &spec.swept_block}) {
      for (const auto& [axis, text] : *expressions) evaluate_size(text, note);
    }
  });
  return used;
}

Case at_point(Case source, const SweepPoint& point) {
  for (const auto& [name, value] : source.sweep) {
    if (is_swept_attribute(source, name)) source.attributes.erase(name);
  }
  source.sweep = point;
  for (const auto& [name, value] : point) {
    if (is_swept_attribute(source, name)) source.attributes[name] = value;
  }
  const auto value_of = [&](const std::string& name) { return std::get<int64_t>(point.at(name)); };
  for_each_spec(source, [&](TensorSpec& spec) {
    for (const auto& [axis, text] : spec.swept_shape)
      (*spec.shape)[axis] = *evaluate_size(text, value_of);
    for (const auto& [axis, text] : spec.swept_strides)
      (*spec.strides)[axis] = *evaluate_size(text, value_of);
    for (const auto& [axis, text] : spec.swept_block)
      spec.quantisation.block[axis] = *evaluate_size(text, value_of);
  });
  return source;
}

Case without_sweep(Case source) {
  source.sweep.clear();
  for_each_spec(source, [](TensorSpec& spec) {
    spec.swept_shape = spec.swept_strides = spec.swept_block = {};
  });
  return source;
}

bool matches_sweep(const Rule& rule, const SweepPoint& point) {
  return std::ranges::all_of(rule.swept, [&](const auto& entry) {
    if (!point.contains(entry.first)) return false;
    const Attribute& value = point.at(entry.first);
    return std::ranges::any_of(entry.second, [&](const std::string& pattern) {
      if (!is_comparison(pattern)) return glob_match(pattern, swept_text(value));
      return std::holds_alternative<int64_t>(value) &&
             *satisfies(std::get<int64_t>(value), pattern);
    });
  });
}

std::string swept_text(const Attribute& value) {
  return std::visit(
      []<class Value>(const Value& held) {
        if constexpr (std::is_arithmetic_v<Value> || std::is_same_v<Value, std::string>) {
          return fmt::format("{}", held);
        } else {
          return fmt::format("{}", fmt::join(held, "x"));
        }
      },
      value);
}

std::string describe(const SweepPoint& point) {
  Words parts;
  for (const auto& [name, value] : point) parts.push_back(name + "=" + swept_text(value));
  return printable(join(parts, ", "));
}

}  // namespace ulpgate
