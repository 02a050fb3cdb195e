#include "cases/read_tensor.h"

#include <algorithm>
#include <cmath>

#include "cases/size_expression.h"
#include "support/error.h"
#include "tensor/npy.h"

namespace ulpgate {
namespace {

// A size that uses a swept name goes into `swept`, and is 1 for now.
std::vector<int64_t> read_sizes(const JsonNode& node, const Case& owner, bool may_be_batch,
                                std::map<size_t, std::string>& swept) {
  const auto not_yet_known = [&](const std::string& name) {
    if (name == "batch") reject(R"("batch" stands alone in a shape; sweep another name instead)");
    if (owner.sweep.contains(name)) return std::nullopt;
    Words names = {"batch"};
    for (const auto& entry : owner.sweep) names.push_back(entry.first);
    throw InputError(unknown_word("size", name, names));
  };
  std::vector<int64_t> sizes;
  for (const JsonNode& item : node.items()) {
    const std::optional<int64_t> size =
        !item.is_text() ? item.integer(0, max_elements)
        : may_be_batch && item.text() == "batch"
            ? batch_size_mark
            : item.locating_errors([&] { return evaluate_size(item.text(), not_yet_known); });
    if (!size) swept[sizes.size()] = item.text();
    sizes.push_back(size.value_or(1));
  }
  return sizes;
}

Fill read_fill(const JsonNode& node) {
  if (!node.is_object()) node.reject(R"(expected a fill such as {"normal": [0, 1]})");
  node.allow_keys(fill_names, "fill");
  const auto members = node.members();
  if (members.size() != 1) node.reject("give one fill: " + join(fill_names, ", "));
  const auto& [name, parameters] = members.front();
  const auto kind =
      static_cast<Fill::Kind>(std::ranges::find(fill_names, name) - fill_names.begin());
  const std::vector<JsonNode> items = parameters.items();
  const bool single = kind == Fill::Kind::constant || kind == Fill::Kind::special;
  if (items.size() != (single ? 1 : 2)) {
    parameters.reject(single ? "expected one number" : "expected a list of two numbers");
  }
  if (kind == Fill::Kind::constant) return {kind, items[0].real(), 0};
  const Fill fill = {kind, items[0].number(), single ? 0 : items[1].number()};
  if (kind == Fill::Kind::special) {
    if (fill.first < 0 || fill.first > 1) parameters.reject("the share must be from 0 to 1");
  } else if (kind == Fill::Kind::normal || kind == Fill::Kind::lognormal) {
    if (fill.second < 0) items[1].reject("the deviation cannot be negative");
  } else if (fill.first > fill.second) {
    parameters.reject("the low end is above the high end");
  }
  if (kind == Fill::Kind::integers) {
    for (const JsonNode& item : items) item.integer(-max_elements, max_elements);
  }
  return fill;
}

void flatten(const JsonNode& node, std::span<const int64_t> shape, std::vector<double>& values) {
  if (shape.empty()) {
    values.push_back(node.real());
    return;
  }
  const std::vector<JsonNode> items = node.items();
  if (!node.is_list() || std::ssize(items) != shape.front()) {
    node.reject(fmt::format("expected a list of {}, like the first at this depth", shape.front()));
  }
  for (const JsonNode& item : items) flatten(item, shape.subspan(1), values);
}

// Either flat, or nested as the shape is.
Tensor read_values(const JsonNode& node, const std::optional<Shape>& shape) {
  Shape nesting;
  for (std::vector<JsonNode> level = {node}; !level.empty() && level.front().is_list();) {
    level = level.front().items();
    nesting.push_back(std::ssize(level));
  }
  std::vector<double> values;
  flatten(node, nesting, values);
  return node.locating_errors([&] {
    if (shape &&
        (nesting.size() > 1 ? nesting != *shape : std::ssize(values) != element_count(*shape))) {
      reject("the values {} do not fill the shape {}", format_list(nesting), format_list(*shape));
    }
    return Tensor::of(DType::f64, shape.value_or(nesting), values);
  });
}

// A file of bytes may hold a narrow type's values, its bit patterns, or pairs of them.
void check_bytes(const Tensor& file, DType dtype) {
  if (size_of(file.dtype()) == 1 && is_integer(file.dtype()) && !is_untyped_in_npy(file.dtype()) &&
      !is_integer(dtype) && size_of(dtype) == 1) {
    reject(
        "the file holds {}, which may be values or bit patterns of {}; save the values as f32, or "
        "the bits with .view('V1')",
        name_of(file.dtype()), name_of(dtype));
  }
}

// `dtypes` are those that it must fit: its own, or all the case's.
Tensor read_tensor_file(const JsonNode& node, const Path& folder, const TensorSpec& spec,
                        const std::vector<DType>& dtypes) {
  const Path path = folder / node.text();
  return node.locating_errors([&] {
    Tensor tensor =
        read_npy(path, dtypes.size() == 1 ? std::optional(dtypes.front()) : std::nullopt);
    if (spec.shape && *spec.shape != tensor.shape()) {
      const bool packed =
          info_of(dtypes.front()).bits < 8 && 2 * tensor.count() <= element_count(*spec.shape) + 1;
      reject("the file has the shape {}, not {}{}", format_list(tensor.shape()),
             format_list(*spec.shape), packed ? "; save one value a byte, not packed" : "");
    }
    for (const DType dtype : dtypes) {
      check_bytes(tensor, dtype);
      try {
        convert_exactly(tensor, dtype);
      } catch (const InputError& error) {
        if (info_of(dtype).bits < 8 && size_of(tensor.dtype()) == 1)
          reject("{}; save one value a byte, not packed", error.what());
        reject(R"({}; if that is not its type, give it "dtype": "{}")", error.what(),
               name_of(tensor.dtype()));
      }
    }
    // Stored digests of problems were made of integers in this form.
    const bool as_released =
        !spec.dtype && is_integer(tensor.dtype()) &&
        std::ranges::none_of(dtypes, [](DType dtype) { return dtype == DType::i64; });
    return as_released ? convert_exactly(tensor, DType::i32) : tensor;
  });
}

void read_quantisation(const JsonNode& node, const Case& owner, TensorSpec& spec) {
  auto& [scale, zero_point, block] = spec.quantisation;
  for (const auto& [key, name] :
       {std::pair("scale", &scale), std::pair("zero_point", &zero_point)}) {
    const auto given = node.find(key);
    if (!given) continue;
    if (!given->is_text() || given->text().empty())
      given->reject(
          R"(expected the name of an input; for one number, add an input such as {"values": 0.5})");
    *name = given->text();
  }
  const auto sizes = node.find("block");
  if (!sizes) return;
  if (scale.empty() && zero_point.empty())
    sizes->reject(R"(a block needs a "scale" or a "zero_point")");
  block = read_sizes(*sizes, owner, false, spec.swept_block);
}

// Elements that share memory cannot differ.
void check_overlap(const JsonNode& node, const Tensor& data, const Strides& strides) {
  if (strides.size() != data.shape().size()) return;
  node.locating_errors([&] { return storage_span(data.shape(), strides); });
  if (!may_overlap(data.shape(), strides)) return;
  std::map<int64_t, uint64_t> memory;
  const Indices places = offsets(index_range(0, data.count()), data.shape(), strides);
  for (int64_t i = 0; i < data.count(); ++i) {
    const auto bits = std::bit_cast<uint64_t>(data.at(i));
    if (memory.emplace(places[i], bits).first->second != bits) {
      node.reject("these strides put different values in the same place");
    }
  }
}

TensorSpec read_tensor(const JsonNode& node, const Case& owner, std::vector<DType> dtypes) {
  TensorSpec spec;
  if (const auto type = node.find("dtype")) dtypes = {spec.dtype.emplace(read_type(*type))};
  read_quantisation(node, owner, spec);
  if (const auto shape = node.find("shape")) {
    spec.shape = read_sizes(*shape, owner, true, spec.swept_shape);
    const Shape smallest = with_batch(*spec.shape, 1);
    shape->locating_errors([&] { return element_count(smallest); });
    if (smallest != *spec.shape && (node.find("values") || node.find("file"))) {
      shape->reject(R"("batch" needs a fill: values and files have one size)");
    }
  }
  if (const auto strides = node.find("strides"))
    spec.strides = read_sizes(*strides, owner, false, spec.swept_strides);
  if (spec.swept_shape.size() + spec.swept_strides.size() > 0 &&
      (node.find("values") || node.find("file")))
    node.reject("a swept size needs a fill: values and files have one size");
  if (std::ranges::count_if(Words{"fill", "values", "file"},
                            [&](auto& key) { return node.find(key).has_value(); }) > 1) {
    node.reject("give only one of fill, values and file");
  }
  if (const auto fill = node.find("fill")) spec.fill = read_fill(*fill);
  if (const auto values = node.find("values")) spec.data = read_values(*values, spec.shape);
  if (const auto file = node.find("file")) {
    spec.data = read_tensor_file(*file, owner.file.parent_path(), spec, dtypes);
  }
  if (spec.data) spec.shape = spec.data->shape();
  if (spec.data && spec.strides) check_overlap(node.at("strides"), *spec.data, *spec.strides);
  return spec;
}

}  // namespace

DType read_type(const JsonNode& node) {
  return static_cast<DType>(node.choice("type", type_names()));
}

Words parameter_names(const JsonNode& node) {
  Words names;
  for (const auto& tensors : {node.find("inputs"), node.find("outputs")}) {
    if (!tensors) continue;
    for (const auto& [name, tensor] : tensors->members()) {
      for (const char* key : {"scale", "zero_point"}) {
        const auto given = tensor.is_object() ? tensor.find(key) : std::nullopt;
        if (given && given->is_text()) names.push_back(given->text());
      }
    }
  }
  return names;
}

void read_parameters(const JsonNode& inputs, const JsonNode& tensor, const TensorSpec& spec,
                     const Words& operands, Case& owner, bool is_parameter) {
  const auto& [scale, zero_point, block] = spec.quantisation;
  for (const auto& [key, name] : {std::pair("scale", scale), std::pair("zero_point", zero_point)}) {
    if (name.empty()) continue;
    if (contains(operands, name))
      tensor.at(key).reject(in_quotes(name) + " is an operand of the op; name an input of its own");
    Words others = names_in(inputs.members());
    std::erase_if(others, std::bind_front(contains, operands));
    if (!inputs.find(name)) {
      tensor.at(key).reject(
          others.empty()
              ? fmt::format(R"(there is no input {}; add it to "inputs")", in_quotes(name))
              : unknown_word("input", name, others));
    }
    const JsonNode node = inputs.at(name);
    const TensorSpec parameter = read_input(node, owner, InputSpec::Kind::real);
    const bool may_have_a_scale = !is_parameter && name != zero_point;
    if (const auto own = node.find("zero_point"))
      own->reject("a scale or a zero point cannot have a zero point");
    if (const auto own = node.find("scale"); own && !may_have_a_scale)
      own->reject("only an operand's scale may have a scale of its own");
    owner.inputs[name] = parameter;
    read_parameters(inputs, node, parameter, operands, owner, true);
  }
}

TensorSpec read_input(const JsonNode& node, const Case& owner, InputSpec::Kind kind) {
  node.allow_keys(
      {"shape", "strides", "dtype", "scale", "zero_point", "block", "fill", "values", "file"});
  TensorSpec spec =
      read_tensor(node, owner, holds_indices(kind) ? std::vector{DType::i32} : owner.dtypes);
  if (!spec.shape) node.reject(R"("shape" is missing)");
  if (kind == InputSpec::Kind::mask && spec.data && is_integer(spec.data->dtype()) &&
      !is_integer(spec.dtype.value_or(owner.dtypes.front()))) {
    if (!std::ranges::all_of(spec.data->load(0, spec.data->count()),
                             std::bind_front(fits_exactly, DType::boolean)))
      node.reject("a mask of integers may hold only 0 and 1");
    spec.data = additive_mask(*spec.data);
  }
  return spec;
}

TensorSpec read_output(const JsonNode& node, const std::string& name, const Case& owner,
                       const Words& input_names) {
  node.allow_keys({"shape", "strides", "dtype", "scale", "zero_point", "block", "alias", "file"});
  std::vector<DType> dtypes = owner.dtypes;
  for (DType& dtype : dtypes) dtype = default_type(op_of(owner), name, dtype);
  TensorSpec spec = read_tensor(node, owner, dtypes);
  if (const auto alias = node.find("alias")) {
    spec.alias = input_names[alias->choice("input", input_names)];
    if (spec.strides) alias->reject("an alias has its input's strides; give none here");
  }
  return spec;
}

}  // namespace ulpgate
