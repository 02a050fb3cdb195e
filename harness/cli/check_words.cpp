#include "cli/check_words.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "cases/read_case.h"
#include "formula/parse.h"
#include "ops/op.h"
#include "support/error.h"
#include "tensor/npy.h"

namespace ulpgate {
namespace {

using nlohmann::ordered_json;

// 2, true, tanh, 1,1 or [1,1].
ordered_json attribute_value(const std::string& text) {
  for (const std::string& reading : {text, "[" + text + "]"}) {
    if (ordered_json::accept(reading)) return ordered_json::parse(reading);
  }
  return text;
}

// Which names are the op's tensors.
struct Signature {
  explicit Signature(const Op& op) : optional_outputs(op.optional_outputs) {
    for (const InputSpec& input : op.inputs) inputs.push_back(input.name);
  }
  // Whether a free name is an input or an attribute shows only in its value.
  explicit Signature(const Formula& formula)
      : assigned(Words(formula.assigned_names.begin(), formula.assigned_names.end())),
        free(formula.free_names.begin(), formula.free_names.end()) {}

  bool is_output(const std::string& name) const {
    if (contains(inputs, name) || contains(free, name)) return false;
    return assigned ? contains(*assigned, name)
                    : name == "y" || contains(optional_outputs, name) ||
                          (name.starts_with('d') && name != "dilations");
  }

  // No kernel runs, so a word that a formula does not use is a slip.
  void require_known(const std::string& name) const {
    if (!assigned || contains(free, name) || contains(*assigned, name)) return;
    Words names = free;
    names.insert(names.end(), assigned->begin(), assigned->end());
    throw InputError(unknown_word("name", name, names));
  }

  Words inputs;
  Words optional_outputs;
  std::optional<Words> assigned;
  Words free;
};

// "b", "b.scale" or "b.scale.scale", and so the input that it makes.
ordered_json& tensor_at(ordered_json& json, const Signature& op, const std::string& path) {
  const size_t dot = path.rfind('.');
  if (dot == std::string::npos) return json[op.is_output(path) ? "outputs" : "inputs"][path];
  const std::string key = path.substr(dot + 1);
  if (key != "scale" && key != "zero_point")
    throw InputError(unknown_word("key", key, {"dtype", "scale", "zero_point", "block"}));
  std::string name = path;
  std::ranges::replace(name, '.', '_');
  tensor_at(json, op, path.substr(0, dot))[key] = name;
  return json["inputs"][name];
}

// Where the value of NAME=VALUE goes, and in what form.
std::pair<ordered_json&, ordered_json> place_of(ordered_json& json, const Signature& op,
                                                const std::string& name, const std::string& value) {
  for (const std::string key : {"dtype", "block"}) {
    if (name.ends_with("." + key))
      return {tensor_at(json, op, name.substr(0, name.rfind('.')))[key], attribute_value(value)};
  }
  const bool is_tensor = contains(op.inputs, name) || op.is_output(name) ||
                         name.find('.') != std::string::npos || value.ends_with(".npy");
  if (!is_tensor) return {json["attrs"][name], attribute_value(value)};
  ordered_json& tensor = tensor_at(json, op, name);
  if (name.find('.') == std::string::npos || !ordered_json::accept(value))
    return {tensor["file"], value};
  return {tensor["values"], ordered_json::parse(value)};
}

// The first output, unless it is a statistic, whose type says nothing of the kernel's.
ordered_json typical_tensor(const ordered_json& json, const Signature& op) {
  for (const auto& output : json["outputs"].items()) {
    if (!contains(op.optional_outputs, output.key())) return output.value();
  }
  return json["inputs"].value(op.inputs.front(), ordered_json::object());
}

// The case's type is its first output's, unless it is given. Once any tensor has a type or a scale
// of its own, or the output holds no plain floats, each file is taken for what it holds.
void add_types(ordered_json& json, const Signature& op, bool mixed) {
  const auto file_type = [](const ordered_json& tensor) {
    const DType found = read_npy(tensor["file"].get<std::string>(), any_untyped).dtype();
    // Then read_case asks which type the bytes are.
    return found == any_untyped ? std::nullopt : std::optional(found);
  };
  const bool given = json.contains("dtypes");
  DType of_literals = given && json["dtypes"] == "f64" ? DType::f64 : DType::f32;
  if (const ordered_json output = typical_tensor(json, op); !given && output.contains("file")) {
    const DType dtype = file_type(output).value_or(any_untyped);
    mixed = mixed || !is_plain_float(dtype);
    if (!mixed || (op.assigned && is_plain_float(dtype))) json["dtypes"] = name_of(dtype);
    if (dtype == DType::f64 && !output.contains("dtype")) of_literals = dtype;
  }
  for (const char* tensors : {"inputs", "outputs"}) {
    for (const auto& entry : json[tensors].items()) {
      ordered_json& tensor = entry.value();
      if (!mixed || tensor.contains("dtype")) continue;
      const std::optional<DType> dtype = tensor.contains("file") ? file_type(tensor) : of_literals;
      // --dtype says that the operands' float files are wider than the kernel was.
      const bool is_operand = tensors == std::string("outputs") ||
                              contains(op.inputs, entry.key()) || contains(op.free, entry.key());
      if (dtype && !(given && is_operand && is_plain_float(*dtype)))
        tensor["dtype"] = name_of(*dtype);
    }
  }
}

}  // namespace

Case case_from_words(const Arguments& arguments) {
  const bool has_formula = !arguments.formula.empty();
  const std::string op_name = arguments.op.empty() ? "formula" : arguments.op;
  if (!has_formula && find_op(op_name) == nullptr)
    reject("{} (any other op needs --formula)", unknown_word("op", op_name, op_names()));
  const Signature op =
      has_formula ? Signature(parse_formula({arguments.formula})) : Signature(*find_op(op_name));
  ordered_json json = {{"name", op_name}, {"op", op_name}, {"inputs", ordered_json::object()}};
  if (has_formula) json["formula"] = arguments.formula;
  if (!arguments.dtype.empty()) json["dtypes"] = arguments.dtype;
  // A formula's files may hold indices, masks and weights of any type.
  bool mixed = has_formula;
  for (const std::string& word : arguments.paths) {
    const size_t equals = word.find('=');
    if (equals == std::string::npos)
      reject("expected NAME=FILE or ATTRIBUTE=VALUE, found {}", in_quotes(word));
    const std::string name = word.substr(0, equals);
    op.require_known(name.substr(0, name.find('.')));
    auto [place, value] = place_of(json, op, name, word.substr(equals + 1));
    if (!place.is_null()) reject("{} is given twice", in_quotes(name));
    place = std::move(value);
    mixed = mixed || name.find('.') != std::string::npos;
  }
  if (!json.contains("outputs")) reject("name an output to check, such as y=y.npy");
  add_types(json, op, mixed);
  std::string text = json_line(json);
  for (const auto& [key, value] : {std::pair("tolerance", arguments.tolerance),
                                   std::pair("arithmetic", arguments.arithmetic)}) {
    if (!value.empty()) text.insert(1, fmt::format("\"{}\":{},", key, value));
  }
  Case result = read_case(JsonNode::parse(text, "arguments"), "arguments");
  result.baseline_file = "arguments";
  return result;
}

}  // namespace ulpgate
