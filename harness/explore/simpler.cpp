#include "explore/simpler.h"

#include <algorithm>
#include <set>

#include "cases/sweep.h"
#include "explore/settle.h"
#include "ops/op.h"

namespace ulpgate {
namespace {

using Edit = std::function<void(Case&)>;
using Edits = std::vector<Edit>;

void resize_axis(Case& source, const std::string& input, size_t axis, int64_t size) {
  TensorSpec& spec = source.inputs.at(input);
  const Shape from = *spec.shape;
  Shape to = from;
  to[axis] = size;
  reshape(spec, from, to);
}

bool is_fused(const Case& source, const std::string& input) {
  return std::ranges::count(source.epilogue, input, &Step::input) > 0;
}

void add_removals(const Case& source, Edits& edits) {
  const Op* op = op_of(source);
  if (op == nullptr || source.formula) return;
  for (int64_t i = 0; i < std::ssize(source.epilogue); ++i) {
    edits.emplace_back([i, op](Case& edited) {
      const std::string input = edited.epilogue[i].input;
      edited.epilogue.erase(edited.epilogue.begin() + i);
      if (!is_fused(edited, input) && std::ranges::count(op->inputs, input, &InputSpec::name) == 0)
        edited.inputs.erase(input);
    });
  }
  for (const InputSpec& input : op->inputs) {
    if (input.optional && !is_fused(source, input.name) && source.inputs.contains(input.name))
      edits.emplace_back([name = input.name](Case& edited) { edited.inputs.erase(name); });
  }
  if (std::ranges::any_of(source.inputs,
                          [](auto& input) { return input.second.strides.has_value(); })) {
    edits.emplace_back([op](Case& edited) {
      for (auto& [name, spec] : edited.inputs) spec.strides.reset();
      for (auto& [name, spec] : edited.outputs) spec.strides.reset();
      std::erase_if(edited.outputs, [op](auto& output) {
        return !output.second.dtype && !contains(op->optional_outputs, output.first);
      });
    });
  }
  for (const auto& output : source.outputs)
    edits.emplace_back([name = output.first](Case& edited) { edited.outputs.erase(name); });
  for (const auto& attribute : source.attributes)
    edits.emplace_back([name = attribute.first](Case& edited) { edited.attributes.erase(name); });
}

void add_plainer_inputs(const Case& source, Edits& edits) {
  for (const auto& input : source.inputs) {
    const TensorSpec& spec = input.second;
    if (spec.strides)
      edits.emplace_back(
          [name = input.first](Case& edited) { edited.inputs.at(name).strides.reset(); });
    // A formula's integers may be lengths or offsets, which the default fill would spoil.
    if ((!spec.fill && !spec.data) || (source.formula && spec.dtype && is_integer(*spec.dtype)))
      continue;
    edits.emplace_back([name = input.first](Case& edited) {
      edited.inputs.at(name).fill.reset();
      edited.inputs.at(name).data.reset();
    });
  }
  if (source.dtypes.front() != DType::f32)
    edits.emplace_back([](Case& edited) { edited.dtypes = {DType::f32}; });
  if (source.settings.seeds->front() != 1)
    edits.emplace_back([](Case& edited) { edited.settings.seeds->front() = 1; });
}

// Without a zero point, without a scale, or in the case's own type.
void add_plainer_types(const Case& source, Edits& edits) {
  for (const auto tensors : {&Case::inputs, &Case::outputs}) {
    for (const auto& tensor : source.*tensors) {
      const auto edit = [&](auto change) {
        edits.emplace_back([tensors, change, name = tensor.first](Case& edited) {
          change((edited.*tensors).at(name));
        });
      };
      const Quantisation& named = tensor.second.quantisation;
      if (!named.zero_point.empty())
        edit([](TensorSpec& spec) { spec.quantisation.zero_point.clear(); });
      if (!named.scale.empty()) edit([](TensorSpec& spec) { spec.quantisation.scale.clear(); });
      if (tensor.second.dtype && named == Quantisation() && !tensor.second.data &&
          !is_parameter(source, tensor.first))
        edit([](TensorSpec& spec) { spec.dtype.reset(); });
    }
  }
}

void add_plainer_attributes(const Case& source, Edits& edits) {
  for (const auto& attribute : source.attributes) {
    const auto* list = std::get_if<std::vector<int64_t>>(&attribute.second);
    for (size_t i = 0; list != nullptr && i < list->size(); ++i) {
      if ((*list)[i] > 0)
        edits.emplace_back([name = attribute.first, i](Case& edited) {
          --std::get<std::vector<int64_t>>(edited.attributes.at(name))[i];
        });
    }
  }
  // A flag may transpose an input, whose shape must then turn with it.
  for (const auto& input : source.inputs) {
    const std::string flag = "transpose_" + input.first;
    if (!source.attributes.contains(flag) || input.second.shape->size() < 2 || input.second.data ||
        input.second.strides || input.second.quantisation != Quantisation())
      continue;
    edits.emplace_back([flag, name = input.first](Case& edited) {
      Shape& shape = *edited.inputs.at(name).shape;
      std::swap(shape.back(), shape[shape.size() - 2]);
      edited.attributes.erase(flag);
    });
  }
}

// A formula that divides by 768 is no longer the kernel's at another size.
bool is_written_in_formula(const Case& source, int64_t size) {
  if (!source.formula || size <= 2) return false;
  return std::ranges::any_of(source.formula->terms, [&](const Term& term) {
    const auto attribute = source.attributes.find(term.text);
    if (term.kind != Term::Kind::name || attribute == source.attributes.end())
      return term.number == static_cast<double>(size);
    return !source.sweep.contains(term.text) &&
           swept_text(attribute->second) == std::to_string(size);
  });
}

std::set<int64_t> sizes_below(int64_t size) {
  std::set<int64_t> sizes = {1, 2, size / 2, size - size / 8, size - 1};
  std::erase_if(sizes, [&](int64_t smaller) { return smaller < 1 || smaller >= size; });
  return sizes;
}

// Sizes that are equal may have to stay so: all of them change together, or two, or one.
void add_smaller_sizes(const Case& source, Edits& edits) {
  using Places = std::vector<std::pair<std::string, size_t>>;
  std::map<int64_t, Places, std::greater<>> by_size;
  for (const auto& [name, spec] : source.inputs) {
    for (size_t axis = 0; axis < spec.shape->size() && !is_derived(source, name); ++axis)
      by_size[(*spec.shape)[axis]].emplace_back(name, axis);
  }
  for (const auto& [size, places] : by_size) {
    if (is_written_in_formula(source, size)) continue;
    std::set<Places> groups = {places};
    for (size_t i = 0; i < places.size(); ++i) {
      for (size_t j = i; j < places.size(); ++j) groups.insert({places[i], places[j]});
    }
    for (const int64_t smaller : sizes_below(size)) {
      for (const Places& group : groups) {
        edits.emplace_back([group, smaller](Case& edited) {
          for (const auto& [name, axis] : group) resize_axis(edited, name, axis, smaller);
        });
      }
    }
  }
}

void add_lower_ranks(const Case& source, Edits& edits) {
  Words leading_ones;
  for (const auto& [name, spec] : source.inputs) {
    if (spec.shape->size() > 1 && spec.shape->front() == 1 && !is_derived(source, name))
      leading_ones.push_back(name);
  }
  std::set<Words> groups = {leading_ones};
  for (const std::string& name : leading_ones) groups.insert(Words{name});
  groups.erase(Words());
  for (const Words& group : groups) {
    edits.emplace_back([group](Case& edited) {
      for (const std::string& name : group) {
        const Shape from = *edited.inputs.at(name).shape;
        reshape(edited.inputs.at(name), from, {from.begin() + 1, from.end()});
      }
    });
  }
}

}  // namespace

Case pinned(const Instance& instance) {
  Case result = *instance.source;
  for (auto* tensors : {&result.inputs, &result.outputs}) {
    for (auto& [name, spec] : *tensors) {
      if (spec.shape) spec.shape = with_batch(*spec.shape, instance.batch);
    }
  }
  for (auto& [name, spec] : result.outputs) spec.data.reset();
  result.file.clear();
  result.batch_invariant = false;
  result.dtypes = {instance.dtype};
  result.rules.clear();
  result.settings = {std::nullopt,
                     std::vector{instance.seed},
                     instance.settings->tolerance,
                     instance.settings->arithmetic,
                     std::nullopt,
                     std::nullopt};
  return result;
}

std::vector<Case> smaller_points(const Case& source) {
  const auto empty_inputs = [](const Case& sized) {
    return std::ranges::count_if(
        sized.inputs, [](auto& input) { return element_count(*input.second.shape) == 0; });
  };
  std::vector<Case> cases;
  for (const auto& [name, value] : source.sweep) {
    if (!is_swept_size(source, name) || is_written_in_formula(source, std::get<int64_t>(value)))
      continue;
    SweepPoint point = source.sweep;
    for (const int64_t smaller : sizes_below(std::get<int64_t>(value))) {
      point[name] = smaller;
      try {
        Case lowered = at_point(source, point);
        problem_of(instances_on(lowered, {}).front());
        if (empty_inputs(lowered) <= empty_inputs(source)) cases.push_back(std::move(lowered));
      } catch (const InputError&) {
        // Such as a size that no longer divides.
      }
    }
  }
  return cases;
}

std::vector<Case> simpler_cases(const Case& source) {
  Edits edits;
  for (const auto add : {add_removals, add_plainer_inputs, add_plainer_types,
                         add_plainer_attributes, add_smaller_sizes, add_lower_ranks})
    add(source, edits);
  const Problem before = problem_of(instances_on(source, {}).front());
  std::vector<Case> cases;
  for (const Edit& edit : edits) {
    Case edited = source;
    try {
      edit(edited);
      settle(edited, before);
      cases.push_back(std::move(edited));
    } catch (const InputError&) {
      // Such as one side of a product changed without the other.
    }
  }
  return cases;
}

}  // namespace ulpgate
