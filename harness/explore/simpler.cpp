#include "explore/simpler.h"

#include <algorithm>
#include <set>

#include "cases/sweep.h"
#include "ops/op.h"
#include "problem/quantisation.h"

namespace ulpgate {
namespace {

using Edit = std::function<void(Case&)>;
using Edits = std::vector<Edit>;

// The same order of axes and the same padding, for another shape.
Strides restrided(const Shape& from, const Strides& strides, const Shape& to) {
  Indices order = index_range(std::ssize(from) - 1, std::ssize(from), -1);
  std::ranges::stable_sort(order, {},
                           [&](int64_t axis) { return std::pair(strides[axis], from[axis] > 1); });
  Strides result(to.size());
  int64_t old_span = 1;
  int64_t new_span = 1;
  for (const int64_t axis : order) {
    const int64_t stride = strides[axis];
    result[axis] = stride % old_span == 0 ? stride / old_span * new_span
                                          : std::max<int64_t>(1, new_span + stride - old_span);
    if (from[axis] <= 1 || stride == 0) continue;
    old_span = stride * from[axis];
    new_span = result[axis] * std::max<int64_t>(to[axis], 1);
  }
  return result;
}

// To smaller sizes, or without leading axes. Given values keep their corner.
void reshape(TensorSpec& spec, const Shape& from, const Shape& to) {
  if (from == to) return;
  if (to.size() > from.size() ||
      (spec.data && !std::equal(to.rbegin(), to.rend(), from.rbegin(), std::less_equal())))
    reject("it would grow");
  const auto trailing = [&](const Strides& strides) {
    return Strides(strides.end() - std::ssize(to), strides.end());
  };
  if (spec.shape) spec.shape = to;
  if (spec.strides)
    spec.strides =
        from.size() == to.size() ? restrided(from, *spec.strides, to) : trailing(*spec.strides);
  if (!spec.data) return;
  spec.data = Tensor::of(spec.data->dtype(), to,
                         spec.data->gather(offsets(index_range(0, element_count(to)), to,
                                                   trailing(dense_strides(from)))));
}

void resize_axis(Case& source, const std::string& input, size_t axis, int64_t size) {
  TensorSpec& spec = source.inputs.at(input);
  const Shape from = *spec.shape;
  Shape to = from;
  to[axis] = size;
  reshape(spec, from, to);
}

bool is_parameter(const Case& source, const std::string& input) {
  const auto names_it = [&](const auto& tensor) {
    const Quantisation& named = tensor.second.quantisation;
    return named.scale == input || named.zero_point == input;
  };
  return std::ranges::any_of(source.inputs, names_it) ||
         std::ranges::any_of(source.outputs, names_it);
}

// A gradient's dy follows from the other inputs, as outputs, scales and zero points do.
bool is_derived(const Case& source, const std::string& input) {
  return (input == "dy" && source.op.ends_with("_grad")) || is_parameter(source, input);
}

// Gives a tensor's scale and zero point a value for each of its blocks, which keep their size.
void fit_parameters(Case& source, const Problem& before, TensorSpec& spec, const Operand& old,
                    const Shape& shape) {
  auto& [scale, zero_point, given_block] = spec.quantisation;
  if (scale.empty() && zero_point.empty()) return given_block.clear();
  if (shape.size() > old.shape.size()) reject("it would grow");
  const Shape block(old.quantisation.block.end() - std::ssize(shape), old.quantisation.block.end());
  const Shape counts = blocks_in(shape, block);
  given_block.clear();
  for (const std::string& name : {scale, zero_point}) {
    if (name.empty() || source.inputs.at(name).shape->empty()) continue;
    TensorSpec& parameter = source.inputs.at(name);
    reshape(parameter, Shape(*parameter.shape), counts);
    fit_parameters(source, before, parameter, before.inputs.at(name), counts);
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (counts[axis] > 1 && shape[axis] % block[axis] != 0) given_block = block;
    }
  }
}

void settle_parameters(Case& source, const Problem& before, const Operands& outputs) {
  // Twice, for a scale's own scale.
  for (int round = 0; round < 2; ++round) {
    std::erase_if(source.inputs, [&](const auto& input) {
      return !uses_as_parameter(before, input.first).empty() && !is_parameter(source, input.first);
    });
  }
  for (auto& [name, spec] : source.inputs) {
    if (!is_parameter(source, name))
      fit_parameters(source, before, spec, before.inputs.at(name), *spec.shape);
  }
  for (auto& [name, spec] : source.outputs)
    fit_parameters(source, before, spec, before.outputs.at(name), outputs.at(name).shape);
}

Problem bare_problem(const Case& source, const std::string& op) {
  Problem problem = {op, source.dtypes.front(), source.attributes};
  for (const auto& [name, spec] : source.inputs) problem.add_input(name, *spec.shape);
  complete(problem);
  return problem;
}

// Fits what follows from the inputs to them, and throws InputError if the case is not valid.
void settle(Case& source, const Problem& before) {
  Operands outputs = before.outputs;
  if (find_op(source.op) != nullptr) {
    if (source.op.ends_with("_grad")) {
      TensorSpec& dy = source.inputs.at("dy");
      const Shape from = *dy.shape;
      reshape(
          dy, from,
          bare_problem(source, source.op.substr(0, source.op.find("_grad"))).outputs.at("y").shape);
    }
    outputs = bare_problem(source, source.op).outputs;
    std::erase_if(source.outputs, [&](auto& output) { return !outputs.contains(output.first); });
    for (auto& [name, spec] : source.outputs)
      reshape(spec, before.outputs.at(name).shape, outputs.at(name).shape);
  }
  settle_parameters(source, before, outputs);
  for (const auto& [name, spec] : source.outputs) {
    if (!spec.alias.empty() && !source.inputs.contains(spec.alias)) reject("its input is gone");
  }
  problem_of(instances_on(source, {}).front());
}

bool is_fused(const Case& source, const std::string& input) {
  return std::ranges::count(source.epilogue, input, &Step::input) > 0;
}

void add_removals(const Case& source, Edits& edits) {
  const Op* op = find_op(source.op);
  if (op == nullptr) return;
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
    edits.emplace_back([](Case& edited) {
      for (auto& [name, spec] : edited.inputs) spec.strides.reset();
      for (auto& [name, spec] : edited.outputs) spec.strides.reset();
      std::erase_if(edited.outputs, [](auto& output) { return !output.second.dtype; });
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
    if (!spec.fill && !spec.data) continue;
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
      if (spec.shape)
        std::ranges::replace(*spec.shape, batch_size_mark, instance.batch.value_or(0));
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
    if (!is_swept_size(source, name)) continue;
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
