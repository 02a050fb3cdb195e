#include "ops/context.h"

#include "noise/quantise.h"
#include "noise/tensor_cores.h"
#include "ops/op.h"
#include "problem/quantisation.h"
#include "support/parallel.h"

namespace ulpgate {
namespace {

// The type that an input is converted to before the op sees it, if it is.
std::optional<DType> seen_as(const Operand& input, DType accumulator) {
  if (accumulator == DType::i64) {
    if (!input.is_quantised()) return std::nullopt;
    return info_of(input.dtype).digits < FLT_MANT_DIG ? DType::f32 : DType::f64;
  }
  const bool too_wide = info_of(input.dtype).digits > info_of(accumulator).digits;
  return input.is_quantised() || too_wide ? std::optional(accumulator) : std::nullopt;
}

std::shared_ptr<const BlockValues> block_values(const Context& context, const Operand& owner,
                                                const std::string& name, double absent) {
  return std::make_shared<const BlockValues>(owner, context.inputs, name, absent);
}

// Its scale comes first, which may have a scale of its own.
void convert(Context& context, const std::string& name) {
  const Operand& input = context.problem.inputs.at(name);
  const std::optional<DType> dtype = seen_as(input, context.model.accumulator);
  if (!dtype || context.converted.contains(name)) return;
  const Quantisation& named = input.quantisation;
  if (!named.scale.empty() && context.problem.inputs.at(named.scale).is_quantised())
    convert(context, named.scale);
  const auto scales = block_values(context, input, named.scale, 1);
  const auto zero_points = block_values(context, input, named.zero_point, 0);
  Tensor& values = context.inputs.at(name);
  const Tensor stored = std::exchange(values, dequantised(values, zero_points, scales, *dtype));
  const bool rounds =
      !scales->are_powers_of_two() || info_of(input.dtype).digits > info_of(*dtype).digits;
  context.converted.emplace(name, Converted{stored,
                                            {rounds, input.is_quantised(), input.dtype},
                                            scales,
                                            named.zero_point.empty() ? nullptr : zero_points});
}

// Whether a term or a partial sum of these whole numbers may be beyond those that a double holds.
bool may_outgrow_doubles(const Context& context, const Operands& inputs) {
  double reach = terms_of(context.problem) + 1;
  double bias = 0;
  for (const auto& [name, input] : inputs) {
    const double largest =
        info_of(input.dtype).bits <= 8 ? 256 : 1 + largest_magnitude(context.inputs.at(name));
    if (name == "bias") {
      bias = largest;
    } else {
      reach *= largest;
    }
  }
  return reach + bias >= first_inexact;
}

// Equal arguments share a function's error, though a later step makes their results differ.
int64_t errors_in_epilogue(const Context& context, int64_t count) {
  const Op* op = op_of(context.problem);
  if (!op->elementwise) return count;
  double variety = 1;
  const auto vary_with = [&](const std::string& input) {
    variety *= static_cast<double>(few_distinct_values(context.inputs.at(input)));
  };
  for (const InputSpec& input : op->inputs) vary_with(input.name);
  bool follows_function = op->inputs.size() == 1;
  for (const Step& step : context.problem.epilogue) {
    if (step.input.empty()) {
      follows_function = true;
    } else if (follows_function) {
      return static_cast<int64_t>(std::min(variety, static_cast<double>(count)));
    } else {
      vary_with(step.input);
    }
  }
  return count;
}

Reference with_epilogue(Reference reference, const Context& context, const Shape& shape) {
  if (context.problem.epilogue.empty() || element_count(shape) == 0) return reference;
  reference.independent_errors =
      std::min(reference.independent_errors, errors_in_epilogue(context, element_count(shape)));
  for (const Step& step : context.problem.epilogue) {
    const Elementwise& rule = find_op(step.op)->elementwise;
    reference = followed_by(std::move(reference), [&](const Indices& indices, const Noisy& so_far) {
      Block block = {{context.intermediate(within_range(so_far))}, step.attributes, context};
      if (!step.input.empty())
        block.operands.push_back(context.load_broadcast(step.input, indices, shape));
      return rule(block);
    });
  }
  return reference;
}

Reference in_stored_units(Reference reference, const Context& context, const Operand& output) {
  return followed_by(
      std::move(reference),
      [scales = block_values(context, output, output.quantisation.scale, 1),
       zero_points = block_values(context, output, output.quantisation.zero_point, 0),
       dtype = output.dtype](const Indices& at, const Noisy& real) {
        return quantised(real, scales->at(at), zero_points->at(at), dtype);
      });
}

}  // namespace

Operands real_inputs(const Problem& problem) {
  const Op* op = op_of(problem);
  Operands inputs = problem.inputs;
  std::erase_if(inputs, [&](const auto& input) {
    return (op != nullptr && holds_indices(op->kind_of(input.first))) ||
           !uses_as_parameter(problem, input.first).empty() ||
           (problem.formula && is_integer(input.second.dtype) && !input.second.is_quantised());
  });
  return inputs;
}

DType accumulator_of(const Problem& problem) {
  const Operands inputs = real_inputs(problem);
  const auto keeps_integers = [](const std::string& name) {
    return find_op(name) != nullptr && find_op(name)->keeps_integers;
  };
  const auto is_whole = [](const auto& input) {
    return is_integer(input.second.dtype) && input.second.quantisation.scale.empty();
  };
  if (!problem.formula && keeps_integers(problem.op) && std::ranges::all_of(inputs, is_whole) &&
      std::ranges::all_of(problem.epilogue, keeps_integers, &Step::op))
    return DType::i64;
  const auto is_f64 = [](const auto& operand) { return operand.second.dtype == DType::f64; };
  const bool reads_f64 = std::ranges::any_of(problem.inputs, is_f64);
  const bool wide = problem.dtype == DType::f64
                        ? reads_f64 || std::ranges::any_of(problem.outputs, is_f64)
                        : reads_f64 && std::ranges::all_of(problem.outputs, is_f64);
  return wide ? DType::f64 : DType::f32;
}

int64_t judging_bytes(const Problem& problem) {
  const DType accumulator = accumulator_of(problem);
  int64_t bytes = op_of(problem)->cost ? op_of(problem)->cost(problem).bytes : 0;
  if (const auto& held = op_of(problem)->held_values)
    bytes += held(problem) * bytes_of_noisy(accumulator);
  for (const auto& [name, input] : real_inputs(problem)) {
    if (const auto dtype = seen_as(input, accumulator))
      bytes += bytes_to_dequantise(element_count(input.shape), *dtype);
  }
  return bytes;
}

std::optional<DType> unit_operands_of(const Context& context) {
  const Op& op = *op_of(context.problem);
  if (context.problem.formula ||
      (!contains(op.inner_results, partial_sums) && !op.multiplies_matrices))
    return std::nullopt;
  std::vector<DType> types;
  for (const InputSpec& input : op.inputs) {
    if (input.optional) continue;
    const Tensor& values = context.inputs.at(input.name);
    const Converted* from = context.conversion_of(values);
    types.push_back(context.computed.contains(input.name) ? context.problem.dtype
                    : from != nullptr ? from->conversion.stored_as.value_or(values.dtype())
                                      : values.dtype());
  }
  return unit_operand_type(types);
}

NoiseModel with_narrowest_products(const Context& context) {
  NoiseModel model = context.model;
  if (!context.problem.formula) return model;
  DType narrowest = context.problem.dtype;
  for (const auto& [name, input] : real_inputs(context.problem)) {
    if (!is_integer(input.dtype) && size_of(input.dtype) < size_of(narrowest))
      narrowest = input.dtype;
  }
  model.unit_operands = unit_operand_type({narrowest});
  return model;
}

Context context_for(const Problem& problem, const Tensors& inputs, const Arithmetic& arithmetic) {
  const DType accumulator = accumulator_of(problem);
  Context context = {problem, inputs, {accumulator, arithmetic}};
  NoiseModel& model = context.model;
  model.exact_sums = accumulator == DType::i64;
  model.input_digits = 0;
  for (const auto& [name, input] : real_inputs(problem)) {
    if (op_of(problem)->kind_of(name) == InputSpec::Kind::mask && is_integer(input.dtype)) {
      context.inputs.at(name) = additive_mask(inputs.at(name));
      continue;
    }
    convert(context, name);
    const DType seen = seen_as(input, accumulator).value_or(input.dtype);
    model.input_digits = std::max(model.input_digits, info_of(seen).digits);
  }
  for (const auto& [name, output] : problem.outputs) {
    const std::string& scale = output.quantisation.scale;
    if (!scale.empty() && problem.inputs.at(scale).is_quantised()) convert(context, scale);
    model.judges_ties = model.judges_ties || !is_plain_float(output.dtype);
  }
  model.unit_operands = unit_operands_of(context);
  // The references of f64 kernels have twice the digits.
  if (accumulator == DType::i64 && may_outgrow_doubles(context, real_inputs(problem)))
    model.accumulator = DType::f64;
  return context;
}

Reference reference_for(const Context& context, const std::string& output) {
  const Operand& operand = context.problem.outputs.at(output);
  Reference reference =
      with_epilogue(op_of(context.problem)->reference(context, output), context, operand.shape);
  // A bare sum of products, which alone has suspects, is exact already.
  if (accumulator_of(context.problem) == DType::i64 && !reference.suspects) {
    reference = followed_by(std::move(reference), [](const Indices&, const Noisy& whole) {
      return whole.without_noise();
    });
  }
  return operand.is_quantised() ? in_stored_units(std::move(reference), context, operand)
                                : reference;
}

Tensors reference_outputs(const Context& context, std::optional<DType> dtype, double deviations) {
  Tensors outputs;
  for (const auto& [name, operand] : context.problem.outputs) {
    const Tensor& output =
        outputs.emplace(name, Tensor(dtype.value_or(operand.dtype), operand.shape)).first->second;
    const Reference reference = reference_for(context, name);
    parallel_for(reference.tile_count, [&](int64_t tile) {
      reference.evaluate(tile, [&](const Indices& indices, const Noisy& block) {
        std::vector<double> values = block.values();
        if (deviations != 0) {
          std::ranges::transform(
              values, block.expected().deviation, values.begin(),
              [&](double value, double deviation) { return value + deviations * deviation; });
        }
        for (size_t i = 0; i < indices.size(); ++i) output.store(indices[i], {&values[i], 1});
      });
    });
  }
  return outputs;
}

}  // namespace ulpgate
