#include "formula/formula_op.h"

#include "formula/compile.h"
#include "formula/shared_errors.h"
#include "formula/simulate.h"
#include "ops/context.h"
#include "support/error.h"
#include "support/parallel.h"

namespace ulpgate {
namespace {

using Role = Node::Role;

constexpr double flop_worth_a_rough_simulation = 1e7;

struct OutputInHand {
  OutputInHand(const std::shared_ptr<const Program>& program, const Context& context,
               const std::string& name, const Operand& output)
      : task(program, program->outputs.at(name), context,
             output.is_quantised() ? std::nullopt : std::optional(output.dtype)) {}

  Task task;
  Evaluation propagated{task};
  Simulation simulation{task, propagated};
};

Reference reference(const Context& context, const std::string& name) {
  const Operand& output = context.problem.outputs.at(name);
  if (element_count(output.shape) == 0) return {};
  const auto program = std::make_shared<const Program>(compile(context.problem));
  const auto state = std::make_shared<OutputInHand>(program, context, name, output);
  const Staging& staging = state->task.staging;
  const Tiling& tiling = staging.stages().back().tiling;
  const bool has_stages = staging.stages().size() > 1;
  Reference whole = {
      .tile_count = tiling.count(),
      .evaluate =
          [state, tiling](int64_t tile, const Sink& sink) {
            sink(tiling.box(tile).places_in(Box::whole(tiling.whole)),
                 *state->propagated.tile(tile));
          },
      .with_witness = [state](const Indices& at) { return state->simulation.at(at); },
      .independent_errors = independent_errors(*program, staging, context.inputs),
      .flop = staging.flop(),
      .witness_is_uncapped = true,
      .share_before_a_tile = has_stages ? 1.0 : 0.0};
  if (whole.flop > flop_worth_a_rough_simulation)
    whole.with_rough_witness = [state](const Indices& at) {
      return state->simulation.roughly_at(at);
    };
  return whole;
}

Cost cost_of(const Program& program, DType accumulator) {
  // A tile holds about this many values of its largest size at once.
  const int64_t bytes_per_element = 3 * 2 * size_of(accumulator);
  Cost cost;
  for (const auto& [name, id] : program.outputs) {
    const Staging staging(program, id);
    if (staging.most_held() > most_elements_held) {
      reject("the output {} needs {} inner values at once, which is over the limit of 2^31", name,
             with_commas(staging.most_held()));
    }
    cost.flop += staging.flop();
    cost.bytes += staging.most_held() * bytes_per_element;
  }
  return cost;
}

OutputShapes output_shapes(Problem& problem) {
  if (const Op* namesake = problem.formula->namesake) {
    add_defaults(*namesake, problem.attributes);
    namesake->shape_rule(problem);
  }
  const Program program = compile(problem);
  cost_of(program, DType::f32);
  OutputShapes shapes;
  for (const auto& [name, id] : program.outputs) shapes[name] = program.nodes[id].shape;
  return shapes;
}

}  // namespace

const Op& formula_op() {
  static const Op op = {.name = "formula",
                        .inputs = {},
                        .shape_rule = output_shapes,
                        .reference = reference,
                        .draw = {},
                        .cost = [](const Problem& problem) {
                          return cost_of(compile(problem), accumulator_of(problem));
                        }};
  return op;
}

bool only_shares_a_name(const Problem& problem) {
  if (!problem.formula || find_op(problem.op) == nullptr) return problem.hides_built_in;
  if (problem.formula->namesake == nullptr) return true;
  Problem built_in = problem;
  OutputShapes shapes;
  for (const auto& [name, output] : problem.outputs) shapes[name] = output.shape;
  return shapes != problem.formula->namesake->shape_rule(built_in);
}

std::map<std::string, IndexInput> index_inputs(const Problem& problem) {
  const Program program = compile(problem);
  // Of each node that an index depends on.
  std::map<NodeId, std::optional<int64_t>, std::greater<>> sizes;
  const auto note = [&](NodeId id, std::optional<int64_t> size) {
    std::optional<int64_t>& known = sizes.try_emplace(id, size).first->second;
    known = std::min(known, size);
  };
  for (const IndexUse& use : program.indices) note(use.node, use.size);
  std::map<std::string, IndexInput> inputs;
  for (const auto& [id, size] : sizes) {
    const Node& node = program.nodes[id];
    if (node.role == Role::input) inputs[node.name] = {size};
    for (const Use& use : node.uses) {
      // An index of an index has an entry of its own.
      if (!use.steers || program.nodes[use.node].number != Number::integer)
        note(use.node, node.role == Role::move && !use.steers ? size : std::nullopt);
    }
  }
  return inputs;
}

void require_valid_indices(const Problem& problem, const Tensors& inputs, double most_flop) {
  const auto program = std::make_shared<const Program>(compile(problem));
  if (program->indices.empty()) return;
  Problem given = problem;
  std::erase_if(given.inputs, [&](const auto& input) { return !inputs.contains(input.first); });
  const Context context = context_for(given, inputs);
  for (const IndexUse& use : program->indices) {
    const Task task(program, use.checked, context);
    if (task.staging.flop() > most_flop) continue;
    const Evaluation evaluation(task);
    parallel_for(task.staging.stages().back().tiling.count(),
                 [&](int64_t tile) { evaluation.tile(tile); });
  }
}

}  // namespace ulpgate
