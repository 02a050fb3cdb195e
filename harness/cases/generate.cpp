#include "cases/generate.h"

#include <algorithm>

#include "cases/generate_types.h"
#include "cases/instance.h"
#include "problem/case_rng.h"
#include "support/error.h"
#include "tensor/digest.h"

namespace ulpgate {
namespace {

const std::vector<Fill> hard_fills = {
    {Fill::Kind::uniform, 0, 1},   {Fill::Kind::normal, 0, 0.01}, {Fill::Kind::normal, 0, 4},
    {Fill::Kind::normal, 0, 40},   {Fill::Kind::normal, 100, 1},  {Fill::Kind::normal, 1, 0.01},
    {Fill::Kind::lognormal, 0, 2}, {Fill::Kind::integers, -3, 3}, {Fill::Kind::constant, 0.1, 0}};

// Padding hides a run of keys at either end: sometimes a whole block, or all of them.
Tensor padding_mask(CaseRng& rng, const Shape& shape) {
  const int64_t keys = shape.empty() ? 1 : shape.back();
  std::vector<double> values(element_count(shape));
  for (auto row = values.begin(); row != values.end(); row += keys) {
    const int64_t hidden = rng.between(0, keys);
    std::fill_n(rng.one_in(2) ? row : row + keys - hidden, hidden, -INFINITY);
  }
  return Tensor::of(DType::f32, shape, values);
}

void draw_fills(CaseRng& rng, const Op& op, const Variety& variety, Case& result) {
  const Fill shared = variety.special_values && rng.one_in(8) ? Fill{Fill::Kind::special, 0.01, 0}
                      : variety.hard_fills && !rng.one_in(3)  ? rng.pick(hard_fills)
                                                              : Fill();
  for (auto& [name, input] : result.inputs) {
    const InputSpec::Kind kind = op.kind_of(name);
    if (kind == InputSpec::Kind::mask && !rng.one_in(3)) {
      input.data = padding_mask(rng, *input.shape);
    } else if (kind == InputSpec::Kind::positive) {
      input.fill = {Fill::Kind::lognormal, 0, 1};
    } else if (kind == InputSpec::Kind::real && shared != Fill() &&
               (name == op.inputs.front().name || rng.one_in(2))) {
      input.fill = shared;
    }
  }
}

// Permuted or padded, with any stride on an axis of size 1.
Strides draw_strides(CaseRng& rng, const Shape& shape) {
  Indices order = index_range(std::ssize(shape) - 1, std::ssize(shape), -1);
  if (shape.size() > 1 && rng.one_in(2)) {
    const int64_t first = rng.between(0, std::ssize(shape) - 2);
    std::swap(order[first], order[rng.between(first + 1, std::ssize(shape) - 1)]);
  }
  Strides strides(shape.size());
  int64_t stride = 1;
  for (const int64_t axis : order) {
    if (axis != order.front() && rng.one_in(4))
      stride = rng.one_in(2) ? 2 * stride : stride + rng.between(1, 8);
    strides[axis] = stride;
    stride *= std::max<int64_t>(shape[axis], 1);
  }
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1 && rng.one_in(3)) strides[axis] = rng.pick(strides);
  }
  return strides;
}

void draw_epilogue(CaseRng& rng, const Shape& output, Case& result) {
  for (int64_t steps = rng.between(1, 2); steps > 0; --steps) {
    const auto op = rng.pick<std::string>({"add", "add", "mul", "relu", "gelu", "tanh"});
    const std::string input = op == "add" || op == "mul" ? "fused" + std::to_string(steps) : "";
    result.epilogue.push_back({op, {}, input});
    if (!input.empty()) result.inputs[input].shape = rng.broadcasting_to(output);
  }
}

void draw_forms(CaseRng& rng, const Operands& outputs, Case& result) {
  if (outputs.contains("y") && rng.one_in(6)) draw_epilogue(rng, outputs.at("y").shape, result);
  if (rng.one_in(2)) {
    // Libraries often want tensors of one shape in one layout.
    std::map<Shape, Strides> layouts;
    const auto lay_out = [&](const Shape& shape) {
      if (!layouts.contains(shape) || rng.one_in(4))
        layouts[shape] = rng.one_in(3) ? dense_strides(shape) : draw_strides(rng, shape);
      return layouts[shape];
    };
    for (auto& [name, input] : result.inputs) input.strides = lay_out(*input.shape);
    for (const auto& [name, output] : outputs) result.outputs[name].strides = lay_out(output.shape);
  }
  const auto& [name, output] = *outputs.begin();
  for (const auto& [input, spec] : result.inputs) {
    const bool elementwise = find_op(result.op)->elementwise || input.starts_with("fused");
    if (elementwise && spec.shape == output.shape && rng.one_in(8))
      result.outputs[name] = {.shape = {}, .strides = {}, .fill = {}, .data = {}, .alias = input};
  }
}

bool draws_later_forms(const Op& op, const Variety& variety) {
  return variety.later_forms && op.draw_later_forms;
}

Case draw_case(CaseRng& rng, const Op& op, const Variety& variety) {
  Problem problem = {op.name};
  op.draw(rng, problem);
  if (draws_later_forms(op, variety)) op.draw_later_forms(rng, problem);
  Case result;
  for (const std::string& optional : names_in(problem.outputs)) result.outputs[optional] = {};
  result.op = op.name;
  result.attributes = problem.attributes;
  result.dtypes = {rng.pick(variety.dtypes)};
  result.settings.seeds = std::vector<int64_t>{rng.between(1, 1'000'000)};
  for (const auto& [name, input] : problem.inputs) result.inputs[name].shape = input.shape;
  complete(problem);
  draw_fills(rng, op, variety, result);
  if (variety.odd_forms) draw_forms(rng, problem.outputs, result);
  if (!is_plain_float(result.dtypes.front())) draw_narrow_types(rng, problem, result);
  problem_of({&result, result.dtypes.front(), std::nullopt, 0});
  return result;
}

}  // namespace

Case generated_case(const Op& op, uint64_t seed, const Variety& variety) {
  CaseRng rng(hash(op.name, seed),
              variety.odd_forms ? CaseRng::Empty::sometimes : CaseRng::Empty::never);
  while (true) {
    try {
      Case result = draw_case(rng, op, variety);
      result.name = fmt::format("generated/{}/{}{}", op.name,
                                draws_later_forms(op, variety) ? "later/" : "", seed);
      result.baseline_file = "generated.json";
      return result;
    } catch (const InputError&) {
      // The draws are simple, so a few are not valid, such as pads wider than the output.
    }
  }
}

}  // namespace ulpgate
