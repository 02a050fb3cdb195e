// Built-in ops in a formula. Each box of a call is a small problem of that op, whose own reference
// gets the operands with their noise.
#include "formula/builder.h"
#include "formula/evaluate.h"
#include "formula/guesses.h"
#include "noise/tensor_cores.h"
#include "ops/attention_layout.h"
#include "ops/context.h"
#include "support/parallel.h"

namespace ulpgate {
namespace {

using Role = Node::Role;

// The witness is slow, so a few values show whether all need it: it must be this many times their
// variance. On random data it is below twice that.
constexpr double witness_threshold = 4;

struct OpCall {
  const Op* op;
  Problem problem;  // its inputs are the node's operands, in that order
  std::string output;
};

// The values that are too small for the kernel's accumulator would make every product a slow one.
Tensor flushed_values(const Noisy& x, const Shape& shape) {
  const Tensor tensor(DType::f64, shape);
  x.visit([&]<class Real>(const Triples<Real>& all) {
    for_each_index(all.size(), [&, values = tensor.data<double>()](size_t i) {
      values[i] =
          magnitude(all.value[i]) < Accumulator<Real>::tiny ? 0 : static_cast<double>(all.value[i]);
    });
  });
  return tensor;
}

void add_operand(Context& context, const std::string& name, const Values& values) {
  const Shape& shape = context.problem.shape(name);
  const Tensor* stored = values.stored();
  if (stored == nullptr) context.computed[name] = values.noisy(context, true);
  const Tensor tensor = stored == nullptr ? flushed_values(*context.computed.at(name), shape)
                                          : stored->reshaped(shape);
  context.inputs.emplace(name, tensor);
  if (values.conversion() != Conversion())
    context.converted.emplace(name, Converted{tensor, values.conversion(), nullptr, nullptr});
  context.model.input_digits = std::max(context.model.input_digits, info_of(tensor.dtype()).digits);
}

Noisy with_witness_if_needed(const Reference& reference, Noisy plain) {
  const auto count = static_cast<int64_t>(plain.size());
  const auto total_variance = [](const Noisy& x) {
    const Expected expected = x.expected();
    return sum_over(x.size(), [&](size_t i) { return square(expected.deviation[i]); });
  };
  const Indices sample = sampled_lines(count, 0);
  if (total_variance(reference.with_witness(sample)) <=
      witness_threshold * total_variance(plain.gather(sample)))
    return plain;
  return reference.with_witness(index_range(0, count));
}

// The products as the declared unit gives them, if it errs beyond their budget. What it loses may
// point one way in all of them, which only its real values show to the rest of the formula.
std::optional<Noisy> on_the_unit_if_needed(const OpCall& call, Context context,
                                           const Noisy& plain) {
  const TensorCores units(context.model);
  if (!units) return std::nullopt;
  context.model.emulated = &context.model.arithmetic;
  const Reference real = call.op->reference(context, call.output);
  if (!real.with_witness) return std::nullopt;
  const auto count = static_cast<int64_t>(plain.size());
  const Indices sample = sampled_lines(count, 0);
  const std::vector<double> values = real.with_witness(sample).values();
  const Expected allowed = plain.gather(sample).expected();
  const auto total = [&](auto term) { return sum_over(sample.size(), term); };
  const bool errs_beyond = total([&](size_t i) { return std::abs(values[i] - allowed.value[i]); }) >
                           std::max(total([&](size_t i) { return allowed.error_bound[i]; }),
                                    total([&](size_t i) { return allowed.deviation[i]; }));
  // A sample would miss the few sums that have a subnormal operand.
  if (!errs_beyond && !units.flushes()) return std::nullopt;
  return real.with_witness(index_range(0, count));
}

Values operand_of(const Site& site, size_t number, const std::string& name) {
  const auto& rounded = site.context.rounded_values;
  Values values = site.cropped(number);
  if (site.node.role != Role::product || name == "bias" || !rounded.contains(all_factors))
    return values;
  return as_a_factor(*values.noisy(site.context, true), rounded.at(all_factors),
                     site.context.model.accumulator);
}

Values called(const OpCall& call, const Site& site) {
  Problem problem = call.problem;
  problem.dtype = site.context.problem.dtype;
  problem.outputs.at(call.output).shape = site.box.size;
  Context context = {problem, {}, site.context.model};
  context.simulation = site.simulation;
  for (const auto& value : site.context.rounded_values) {
    if (contains(call.op->inner_results, value.first)) context.rounded_values.insert(value);
  }
  NoiseModel& model = context.model;
  model.exact_sums = site.node.number == Number::integer;
  model.judges_ties = false;
  model.input_digits = 0;
  // A bare product has no inner result but its own, which is the node's to round.
  if (call.op->longest_sum && !problem.has("bias")) model.arithmetic.intermediates.clear();
  std::vector<Values> operands;
  for (auto& [name, input] : problem.inputs) {
    input.shape = site.needed(operands.size()).size;
    add_operand(context, name, operands.emplace_back(operand_of(site, operands.size(), name)));
  }
  model.unit_operands = unit_operands_of(context);
  const Reference reference = call.op->reference(context, call.output);
  Noisy result = Noisy::zeros(model.accumulator, site.box.count());
  parallel_for(reference.tile_count, [&](int64_t tile) {
    reference.evaluate(tile,
                       [&](const Indices& at, const Noisy& values) { result.assign(at, values); });
  });
  // Only the witness adds a product's terms one by one.
  if (model.adds_as_guessed() && tries_wrong_sums(site.node) && reference.with_witness)
    return reference.with_witness(index_range(0, site.box.count())).without_noise() +
           result.error();
  if (site.simulation == seed_of_run(run_of_real_roundings)) {
    if (std::optional<Noisy> real = on_the_unit_if_needed(call, context, result))
      return *std::move(real);
  }
  return site.simulation && reference.with_witness
             ? with_witness_if_needed(reference, std::move(result))
             : std::move(result);
}

Array call_elementwise(const Op& op, const Arrays& operands, const Attributes& attributes) {
  if (op.name == "add") return operands[0] + operands[1];
  if (op.name == "mul") return operands[0] * operands[1];
  const bool positive = op.inputs.front().kind == InputSpec::Kind::positive;
  return apply(
      operands.front(),
      [&op, attributes](const Noisy& x, const Context& context) {
        return op.elementwise({{x}, attributes, context});
      },
      positive ? std::optional(Edge()) : std::nullopt);
}

// In the form that the op's reference takes.
Array prepared(Array operand, InputSpec::Kind kind, const Problem& problem) {
  if (kind == InputSpec::Kind::mask && operand.number() != Number::real)
    return where(operand, operand.real(0), operand.real(-INFINITY));
  if (kind == InputSpec::Kind::lengths)
    return checked_indices(operand, {0, AttentionLayout(problem).keys() + 1, "the lengths"});
  if (kind != InputSpec::Kind::labels) return operand;
  IndexRange classes = {0, problem.shape("x")[1], "the classes"};
  if (problem.attributes.contains("ignore_index"))
    classes.ignored = problem.attributes.integer("ignore_index");
  return checked_indices(operand, classes);
}

// What `x` is a transpose of, in its last two axes. A product reads that without a copy.
std::optional<Array> untransposed(Array x) {
  const Node& node = x.node();
  if (node.role != Role::move || node.reshapes || node.uses.size() != 1 || !node.name.empty() ||
      x.rank() < 2)
    return std::nullopt;
  const Array source = {x.builder, node.uses.front().node};
  Axes swapped = index_range(0, x.rank());
  std::swap(swapped.back(), swapped[swapped.size() - 2]);
  const bool swaps = std::ranges::equal(node.uses.front().axes, swapped, {}, &AxisUse::axis);
  return swaps ? std::optional(source) : std::nullopt;
}

// For each element of the output.
double flop_of(const Op& op, const Problem& problem) {
  if (!op.multiplies_matrices) return 2 * terms_of(problem);
  const Shape& keys = problem.shape("k");
  return 4 * static_cast<double>(keys[keys.size() - 2]);
}

Array call_for(const OpCall& call, const Arrays& operands, Number number) {
  const Op& op = *call.op;
  const Shape& shape = call.problem.outputs.at(call.output).shape;
  Node node = {op.longest_sum ? Role::product : Role::call,
               number,
               shape,
               {},
               [call](const Site& site) { return called(call, site); },
               index_range(0, std::ssize(shape))};
  node.inner_results = op.inner_results;
  node.flop_per_element = flop_of(op, call.problem);
  for (const auto& [name, input] : call.problem.inputs) {
    Use& use = node.uses.emplace_back(Use{operands[node.uses.size()].id});
    for (const int64_t axis : op.parallel_axes ? op.parallel_axes(call.problem, name)
                                               : Axes(input.shape.size(), mixed_axis)) {
      const int64_t size = input.shape[use.axes.size()];
      const bool follows = axis != mixed_axis && size == shape[axis];
      use.axes.push_back(follows ? AxisUse{axis} : AxisUse{mixed_axis, 0, 1, size});
      if (follows) std::erase(node.whole_axes, axis);
    }
    if (name == "x") node.argument = use.node;
  }
  if (op.longest_sum || !node.whole_axes.empty()) node.argument.reset();
  if (!op.longest_sum && shape.size() > 1) {
    const bool knows_rows = op.parallel_axes && !op.multiplies_matrices;
    node.run = knows_rows ? element_count(RowLayout(shape, node.whole_axes).along) : shape.back();
  }
  return operands.front().builder->add(std::move(node));
}

}  // namespace

Arrays call_op(const Op& op, std::map<std::string, Array> inputs, Attributes attributes) {
  Problem problem = {op.name, DType::f32, std::move(attributes)};
  for (auto& [name, input] : inputs) {
    const std::optional<Array> source =
        op.name == "matmul" && name != "bias" ? untransposed(input) : std::nullopt;
    if (source && problem.attributes.emplace("transpose_" + name, int64_t{1}).second)
      input = *source;
    problem.add_input(name, input.shape());
  }
  complete(problem);
  Arrays operands;
  Number number = op.keeps_integers && op.longest_sum ? Number::integer : Number::real;
  for (const auto& [name, input] : inputs) {
    operands.push_back(prepared(input, op.kind_of(name), problem));
    number = std::max(number, input.number());
  }
  if (op.name == "softmax") return {softmax(operands.front(), problem.attributes.integer("axis"))};
  if (op.elementwise) return {call_elementwise(op, operands, problem.attributes)};
  if (problem.outputs.contains("y")) return {call_for({&op, problem, "y"}, operands, number)};
  Arrays gradients;
  for (const InputSpec& input : op.inputs) {
    if (problem.outputs.contains("d" + input.name))
      gradients.push_back(call_for({&op, problem, "d" + input.name}, operands, number));
  }
  return gradients;
}

}  // namespace ulpgate
