// An instance's problem, and its inputs.
#include <algorithm>

#include "cases/input_values.h"
#include "cases/instance.h"
#include "cases/sweep.h"
#include "formula/formula_op.h"
#include "problem/quantisation.h"
#include "support/error.h"
#include "tensor/digest.h"

namespace ulpgate {
namespace {

constexpr int64_t most_checked_at_once = 1 << 20;

void check_layout(const std::string& name, const Operand& operand) {
  if (operand.strides && operand.strides->size() != operand.shape.size()) {
    reject("{} has the shape {}, so it needs {}", name, format_list(operand.shape),
           counted(std::ssize(operand.shape), "stride"));
  }
  element_count(operand.shape);
  storage_span(operand.shape, operand.layout());
}

void apply_output_spec(Problem& problem, const std::string& name, const TensorSpec& spec,
                       std::optional<int64_t> batch) {
  if (!problem.outputs.contains(name)) throw InputError(unknown_output(problem, name));
  Operand& output = problem.outputs.at(name);
  if (spec.shape && with_batch(*spec.shape, batch) != output.shape) {
    reject("{} has the shape {}, but the op gives {}", name,
           format_list(with_batch(*spec.shape, batch)), format_list(output.shape));
  }
  output.dtype = spec.dtype.value_or(output.dtype);
  output.quantisation = spec.quantisation;
  output.strides = spec.strides;
  if (!spec.alias.empty()) {
    const Operand& input = problem.inputs.at(spec.alias);
    if (input.shape != output.shape || input.dtype != output.dtype) {
      reject("{} {} cannot overwrite {}, whose shape or type differs", name,
             format_list(output.shape), spec.alias);
    }
    output.alias = spec.alias;
    output.strides = input.strides;
  }
  check_layout(name, output);
  if (may_overlap(output.shape, output.layout())) {
    reject("with the strides {}, elements of the output {} {} overlap",
           format_list(output.layout()), name, format_list(output.shape));
  }
}

void check_golden(const Case& source, const Problem& problem) {
  for (const auto& [name, output] : problem.outputs) {
    if (element_count(output.shape) > max_golden_values)
      reject("{} is over the limit of {} values for a golden output", name,
             with_commas(max_golden_values));
  }
  const auto scales = [](const Settings& settings) {
    return settings.tolerance.value_or(Tolerance()).scale != 1;
  };
  if (scales(source.settings) || std::ranges::any_of(source.rules, scales, &Rule::settings)) {
    reject("a golden output has no budget to scale; give rtol, atol or ulps");
  }
}

// The problem that each step is, for one micro-batch.
std::vector<Problem> step_problems(const Instance& instance, const Operands& inputs) {
  const Graph& graph = *instance.source->graph;
  Operands tensors = inputs;
  for (auto& [name, input] : tensors)
    input.shape = micro_batch_shape(*instance.source, name, input.shape);
  std::vector<Problem> problems;
  for (const GraphStep& step : graph.steps) {
    problems.push_back(step_problem(step, instance.dtype,
                                    [&](const std::string& name) { return tensors.at(name); }));
    for (const auto& [role, name] : step.outputs) tensors[name] = problems.back().outputs.at(role);
  }
  if (!graph.training) return problems;
  const Shape& loss = tensors.at(graph.training->loss).shape;
  if (element_count(loss) != 1) reject("the loss {} must be one number", format_list(loss));
  for (const GraphStep& step : backward_steps(graph)) {
    tensors.emplace(gradient_name(graph.training->loss), Operand{instance.dtype, loss});
    const Problem problem = step_problem(step, instance.dtype,
                                         [&](const std::string& name) { return tensors.at(name); });
    for (const auto& [role, name] : step.outputs) tensors[name] = problem.outputs.at(role);
  }
  return problems;
}

// The first step that reads this input as indices, as a mask or in a formula.
struct Reader {
  size_t step;
  std::string role;
  InputSpec::Kind kind;
};

std::optional<Reader> special_reader(const Graph& graph, const std::string& input) {
  for (size_t i = 0; i < graph.steps.size(); ++i) {
    for (const auto& [role, name] : graph.steps[i].inputs) {
      if (name != input) continue;
      const InputSpec::Kind kind = op_of(graph.steps[i])->kind_of(role);
      if (holds_indices(kind) || kind == InputSpec::Kind::mask || graph.steps[i].formula)
        return Reader{i, role, kind};
    }
  }
  return std::nullopt;
}

Operand input_operand(const Instance& instance, const TensorSpec& spec, bool indices) {
  return {spec.dtype.value_or(indices ? DType::i32 : instance.dtype),
          with_batch(*spec.shape, instance.batch), spec.strides, "", spec.quantisation};
}

// Calls visit(problem, name) with the problem that says what this input is for, and its name there.
template <class Visit>
auto with_reader(const Instance& instance, const Problem& problem, const std::string& input,
                 Visit visit) {
  const std::optional<Graph>& graph = instance.source->graph;
  const std::optional<Reader> reader = graph ? special_reader(*graph, input) : std::nullopt;
  if (!reader || is_plain_float(problem.inputs.at(input).dtype)) return visit(problem, input);
  return visit(step_problems(instance, problem.inputs)[reader->step], reader->role);
}

void check_input(const Instance& instance, const Problem& problem, const std::string& input,
                 const TensorSpec& spec) {
  with_reader(instance, problem, input, [&](const Problem& reader, const std::string& role) {
    check_values(spec, reader, role, input);
  });
}

Problem whole_problem(const Instance& instance) {
  const Case& source = *instance.source;
  Problem whole = {source.op, instance.dtype, {{"graph", digest(canonical_key(*source.graph))}}};
  for (const auto& [name, spec] : source.inputs) {
    const std::optional<Reader> reader = special_reader(*source.graph, name);
    whole.inputs[name] = input_operand(instance, spec, reader && holds_indices(reader->kind));
    element_count(whole.shape(name));
  }
  complete_blocks(whole);
  const std::vector<Problem> problems = step_problems(instance, whole.inputs);
  for (const auto& [name, spec] : source.inputs) check_input(instance, whole, name, spec);
  // The outputs of the steps, so that the memory that they need is known.
  for (size_t i = 0; i < problems.size(); ++i) {
    for (const auto& [role, name] : source.graph->steps[i].outputs)
      whole.outputs[name] = problems[i].outputs.at(role);
  }
  return whole;
}

}  // namespace

Problem problem_of(const Instance& instance) {
  const Case& source = *instance.source;
  if (source.graph) return whole_problem(instance);
  Problem problem = {.op = source.op,
                     .dtype = instance.dtype,
                     .attributes = source.attributes,
                     .epilogue = source.epilogue,
                     .formula = source.formula,
                     .hides_built_in = source.hides_built_in};
  const Op* op = op_of(source);
  for (const auto& [name, spec] : source.inputs) {
    const Op* signature = signature_of(source);
    const bool indices = signature != nullptr && holds_indices(signature->kind_of(name));
    problem.inputs[name] = input_operand(instance, spec, indices);
    check_layout(name, problem.inputs[name]);
  }
  if (op != nullptr) complete(problem, names_in(source.outputs));
  for (const auto& [name, spec] : source.outputs) {
    if (op == nullptr)
      problem.outputs[name] = {instance.dtype, with_batch(*spec.shape, instance.batch)};
    apply_output_spec(problem, name, spec, instance.batch);
  }
  complete_blocks(problem);
  for (const auto& [name, spec] : source.inputs) check_input(instance, problem, name, spec);
  if (source.golden) check_golden(source, problem);
  return problem;
}

void check_indices(const Case& source) {
  if (!source.formula) return;
  for (const std::optional<int64_t> batch : possible_batches(source)) {
    const Instance instance = {&source, source.dtypes.front(), batch,
                               possible_seeds(source).front()};
    const Problem problem = problem_of(instance);
    const auto indices = index_inputs(problem);
    Tensors inputs;
    for (const auto& [name, input] : problem.inputs) {
      if (!indices.contains(name) && uses_as_parameter(problem, name).empty()) continue;
      if (element_count(input.shape) > most_checked_at_once) return;
      inputs.emplace(name, Tensor(input.dtype, input.shape));
    }
    fill_inputs(instance, problem, inputs);
    require_valid_indices(problem, inputs, 16.0 * most_checked_at_once);
  }
}

void require_valid_inputs(const Instance& instance, const Problem& problem, const Tensors& inputs) {
  for (const auto& [name, input] : inputs) {
    TensorSpec given;
    given.data = input;
    check_input(instance, problem, name, given);
  }
  if (problem.formula) require_valid_indices(problem, inputs);
}

std::string problem_digest(const Instance& instance, const Problem& problem,
                           const Options& options) {
  std::string text = canonical_key(without_later_defaults(problem));
  for (const auto& [name, spec] : instance.source->inputs) {
    // Stored digests have the default of i32 labels as the normal fill.
    const Fill fill = problem.inputs.at(name).dtype == DType::i32
                          ? spec.fill.value_or(Fill())
                          : fill_of(instance, problem, name);
    text += spec.data ? " " + digest(Tensors{{name, *spec.data}})
                      : fmt::format(" {}({},{})", fill_names.at(static_cast<size_t>(fill.kind)),
                                    fill.first, fill.second);
  }
  for (const auto& [name, value] : options) text += fmt::format(" {}={}", name, value);
  return digest(text);
}

Fill fill_of(const Instance& instance, const Problem& problem, const std::string& input) {
  const std::optional<Fill>& given = instance.source->inputs.at(input).fill;
  return given ? *given : with_reader(instance, problem, input, default_fill);
}

void fill_inputs(const Instance& instance, const Problem& problem, const Tensors& inputs,
                 int64_t iteration) {
  for (const auto& input : inputs) {
    const TensorSpec& spec = instance.source->inputs.at(input.first);
    if (!spec.data) {
      fill_tensor(input.second, fill_of(instance, problem, input.first), instance.seed,
                  iteration == 0 ? input.first : fmt::format("{}({})", input.first, iteration));
      continue;
    }
    // Doubles do not hold every i64.
    if (spec.data->dtype() == DType::i64 && input.second.dtype() == DType::i64) {
      copy_into({input}, {{input.first, *spec.data}});
      continue;
    }
    for_each_block(0, input.second.count(), [&](int64_t first, int64_t count) {
      input.second.store(first, spec.data->load(first, count));
    });
  }
}

Tensors make_inputs(const Instance& instance, const Problem& problem, int64_t iteration) {
  Tensors inputs;
  for (const auto& [name, input] : problem.inputs)
    inputs.emplace(name, Tensor(input.dtype, input.shape));
  fill_inputs(instance, problem, inputs, iteration);
  return inputs;
}

Shape micro_batch_shape(const Case& source, const std::string& input, Shape whole) {
  const std::optional<Training>& training = source.graph->training;
  if (!training || training->micro_batches == 1 || contains(training->parameters, input) ||
      whole.empty())
    return whole;
  if (source.settings.batch_sizes && source.inputs.at(input).shape->front() != batch_size_mark)
    return whole;
  if (whole[0] % training->micro_batches != 0) {
    reject("the {} rows of {} do not divide into {} micro-batches", whole[0], in_quotes(input),
           training->micro_batches);
  }
  whole[0] /= training->micro_batches;
  return whole;
}

}  // namespace ulpgate
