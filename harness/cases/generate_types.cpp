#include "cases/generate_types.h"

#include "ops/op.h"
#include "problem/quantisation.h"

namespace ulpgate {
namespace {

// Empty for one scale in all. Otherwise by channel, in groups along one axis, or in tiles.
Shape draw_block(CaseRng& rng, const Shape& shape) {
  if (shape.empty() || rng.one_in(4)) return {};
  Shape block = shape;
  for (int64_t& size : block) size = std::max<int64_t>(size, 1);
  const auto some_axis = [&] {
    return rng.between(rng.one_in(3) ? 0 : std::max<int64_t>(std::ssize(shape) - 2, 0),
                       std::ssize(shape) - 1);
  };
  if (rng.one_in(2)) {
    block[some_axis()] = 1;
    return block;
  }
  const auto group = rng.pick<int64_t>({2, 4, 16, 32});
  std::ranges::fill(block, rng.one_in(4) ? group : 1);
  block[some_axis()] = group;
  return block;
}

void draw_quantisation(CaseRng& rng, DType scale_type, const std::string& name, const Shape& shape,
                       TensorSpec& spec, Case& result) {
  const Shape block = draw_block(rng, shape);
  const auto add_input = [&](const std::string& suffix, DType dtype) {
    TensorSpec& parameter = result.inputs[name + suffix];
    parameter.shape = block.empty() ? Shape() : blocks_in(shape, block);
    parameter.dtype = dtype;
    return name + suffix;
  };
  spec.quantisation.block = block;
  spec.quantisation.scale = add_input("_scale", scale_type);
  if (is_integer(*spec.dtype) && *spec.dtype != DType::boolean &&
      (!info_of(*spec.dtype).has_sign() || rng.one_in(3)))
    spec.quantisation.zero_point = add_input("_zero", *spec.dtype);
}

}  // namespace

void draw_narrow_types(CaseRng& rng, const Problem& problem, Case& result) {
  const Op& op = *find_op(problem.op);
  const DType narrow = result.dtypes.front();
  result.dtypes = {rng.pick<DType>({DType::f32, DType::f32, DType::bf16, DType::f16})};
  const auto scale_type = rng.pick<DType>(
      {DType::f32, DType::f32, DType::f32, DType::f16, DType::f8e4m3, DType::f8e8m0});
  Words operands;
  for (const InputSpec& input : op.inputs) {
    if (input.kind == InputSpec::Kind::real && !input.optional) operands.push_back(input.name);
  }
  // Weights alone may be narrow, beside activations that are not.
  const bool weights_only = operands.size() > 1 && rng.one_in(2);
  const bool whole = !weights_only && is_integer(narrow) && op.keeps_integers && rng.one_in(4);
  for (const std::string& name : operands) {
    const bool first = name == operands.front();
    if (first && weights_only) continue;
    TensorSpec& spec = result.inputs.at(name);
    spec.dtype = first && narrow == DType::i8 && rng.one_in(2) ? DType::u8 : narrow;
    if (is_integer(narrow) || !info_of(narrow).has_sign()) spec.fill.reset();
    // Weights of 7 bits, as models for x86 have them.
    if (!first && narrow == DType::i8 && rng.one_in(2)) spec.fill = {Fill::Kind::integers, -64, 63};
    if (!whole) draw_quantisation(rng, scale_type, name, *spec.shape, spec, result);
  }
  if (whole && result.inputs.contains("bias")) {
    result.inputs.at("bias").dtype = DType::i32;
    result.inputs.at("bias").fill.reset();
  }
  if (!whole && !rng.one_in(3)) return;
  for (const auto& [name, output] : problem.outputs) {
    if (contains(op.optional_outputs, name)) continue;
    TensorSpec& spec = result.outputs[name];
    spec.dtype = whole ? DType::i32 : narrow;
    if (!whole) draw_quantisation(rng, scale_type, name, output.shape, spec, result);
  }
}

}  // namespace ulpgate
