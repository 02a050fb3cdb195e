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

Tensor read_tensor_file(const JsonNode& node, const Path& folder, const std::optional<Shape>& shape,
                        const std::vector<DType>& dtypes) {
  const Path path = folder / node.text();
  return node.locating_errors([&] {
    Tensor tensor = read_npy(path);
    if (shape && *shape != tensor.shape()) {
      reject("the file has the shape {}, not {}", format_list(tensor.shape()), format_list(*shape));
    }
    for (const DType dtype : dtypes) convert_exactly(tensor, dtype);
    return tensor;
  });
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

TensorSpec read_tensor(const JsonNode& node, const Case& owner, const std::vector<DType>& dtypes) {
  TensorSpec spec;
  if (const auto shape = node.find("shape")) {
    spec.shape = read_sizes(*shape, owner, true, spec.swept_shape);
    Shape smallest = *spec.shape;
    std::ranges::replace(smallest, batch_size_mark, 1);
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
    spec.data = read_tensor_file(*file, owner.file.parent_path(), spec.shape, dtypes);
  }
  if (spec.data) spec.shape = spec.data->shape();
  if (spec.data && spec.strides) check_overlap(node.at("strides"), *spec.data, *spec.strides);
  return spec;
}

// ONNX and PyTorch agree that true means "take part".
Tensor additive_mask(const JsonNode& node, const Tensor& flags) {
  std::vector<double> values = flags.gather(index_range(0, flags.count()));
  for (double& value : values) {
    if (value != 0 && value != 1) node.reject("a mask of integers may hold only 0 and 1");
    value = value == 1 ? 0 : -INFINITY;
  }
  return Tensor::of(DType::f32, flags.shape(), values);
}

}  // namespace

TensorSpec read_input(const JsonNode& node, const Case& owner, InputSpec::Kind kind) {
  node.allow_keys({"shape", "strides", "fill", "values", "file"});
  const bool labels = kind == InputSpec::Kind::labels;
  TensorSpec spec = read_tensor(node, owner, labels ? std::vector{DType::i32} : owner.dtypes);
  if (!spec.shape) node.reject(R"("shape" is missing)");
  if (kind == InputSpec::Kind::mask && spec.data && spec.data->dtype() == DType::i32) {
    spec.data = additive_mask(node, *spec.data);
  }
  return spec;
}

TensorSpec read_output(const JsonNode& node, const Case& owner, const Words& input_names) {
  node.allow_keys({"shape", "strides", "alias", "file"});
  TensorSpec spec = read_tensor(node, owner, owner.dtypes);
  if (const auto alias = node.find("alias")) {
    spec.alias = input_names[alias->choice("input", input_names)];
    if (spec.strides) alias->reject("an alias has its input's strides; give none here");
  }
  return spec;
}

}  // namespace ulpgate
