#include "explore/settle.h"

#include <algorithm>

#include "cases/instance.h"
#include "ops/op.h"
#include "problem/quantisation.h"

namespace ulpgate {
namespace {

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

bool is_gradient(const Case& source) { return !source.formula && source.op.ends_with("_grad"); }

Problem bare_problem(const Case& source, const std::string& op) {
  Problem problem = {.op = op,
                     .dtype = source.dtypes.front(),
                     .attributes = source.attributes,
                     .formula = source.formula};
  for (const auto& [name, spec] : source.inputs)
    problem.inputs[name] = {
        spec.dtype.value_or(problem.dtype), *spec.shape, {}, "", spec.quantisation};
  complete(problem, names_in(source.outputs));
  return problem;
}

}  // namespace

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

bool is_parameter(const Case& source, const std::string& input) {
  const auto names_it = [&](const auto& tensor) {
    const Quantisation& named = tensor.second.quantisation;
    return named.scale == input || named.zero_point == input;
  };
  return std::ranges::any_of(source.inputs, names_it) ||
         std::ranges::any_of(source.outputs, names_it);
}

bool is_derived(const Case& source, const std::string& input) {
  return (input == "dy" && is_gradient(source)) || is_parameter(source, input);
}

void settle(Case& source, const Problem& before) {
  Operands outputs = before.outputs;
  if (op_of(source) != nullptr) {
    if (is_gradient(source)) {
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

}  // namespace ulpgate
