#include "formula/evaluate.h"

#include "noise/decisions.h"
#include "noise/roundings.h"
#include "support/interrupt.h"
#include "support/parallel.h"

namespace ulpgate {
namespace {

using Role = Node::Role;

bool rounds(const Node& node) {
  return node.number == Number::real && node.role != Role::input && node.role != Role::move &&
         node.role != Role::choice;
}

// Whether each node reaches the result by moves alone. Its rounding to the output's type is then
// the output's own, which stays out of the budget.
std::vector<bool> only_moved(const Program& program, const std::vector<NodeId>& sources) {
  std::vector<bool> moved(sources.back() + 1, true);
  for (auto id = sources.rbegin(); id != sources.rend(); ++id) {
    const Node& node = program.nodes[*id];
    for (const Use& use : node.uses) {
      if (!moved[*id] || node.role != Role::move || use.steers) moved[use.node] = false;
    }
  }
  return moved;
}

// Its name in `may_round`, if it has one. If the formula assigns to an input's name, that means the
// new value.
std::string name_to_round(const Node& node, const Formula& formula) {
  const bool hidden = node.role == Role::input && formula.assigned_names.contains(node.name);
  return node.number == Number::real && !hidden ? node.name : "";
}

std::string allowed_type(const Node& node, const std::string& name, const Arithmetic& arithmetic) {
  if (node.is_written && rounds(node) && !node.known && node.role != Role::jump)
    return inner_type(arithmetic, name);
  return !name.empty() && arithmetic.may_round.contains(name) ? arithmetic.may_round.at(name) : "";
}

Values input_values(const Node& node, const Context& context) {
  const Tensor& tensor = context.inputs.at(node.name);
  const auto found = context.converted.find(node.name);
  return {tensor, found == context.converted.end() ? Conversion() : found->second.conversion};
}

}  // namespace

Task::Task(std::shared_ptr<const Program> of, NodeId result, const Context& in,
           std::optional<DType> stored_as)
    : program(std::move(of)), staging(*program, result), context(in), roundings(result + 1) {
  const std::vector<bool> moved = only_moved(*program, staging.sources());
  for (const NodeId id : staging.sources()) {
    const Node& node = program->nodes[id];
    const std::string name = name_to_round(node, *context.problem.formula);
    const std::string type = allowed_type(node, name, context.model.arithmetic);
    const auto is_the_store = [&](DType dtype) { return moved[id] && stored_as == dtype; };
    Rounding& rounding = roundings[id];
    if (!type.empty() && (type == "tf32" || !is_the_store(type_named(type))))
      rounding.allowed = narrow_format(type);
    for (const auto& [value, dtype] : context.rounded_values) {
      const bool is_inner = !allowed_type(node, "", {.intermediates = name_of(dtype)}).empty();
      if (value.empty() ? is_inner : value == name) rounding.assumed = dtype;
    }
    rounding.is_the_store = node.cast_to && is_the_store(*node.cast_to);
  }
}

Evaluation::Evaluation(const Task& task, std::optional<uint64_t> simulation,
                       const std::map<NodeId, std::set<int64_t>>* only)
    : task_(task), simulation_(simulation) {
  if (simulation) seed_ = seed_of_run(*simulation);
  for (const NodeId id : task.staging.sources()) {
    const Node& node = task.program->nodes[id];
    if (node.role != Role::input) continue;
    held_.emplace(id, Part{Box::whole(node.shape), input_values(node, task.context)});
  }
  for (const Stage& stage : task.staging.stages()) {
    if (&stage == &task.staging.stages().back()) break;
    const Node& node = task.program->nodes[stage.node];
    Assembly whole(Box::whole(node.shape), task.context, node.number == Number::real);
    parallel_for(stage.tiling.count(), [&](int64_t number) {
      if (only == nullptr || only->at(stage.node).contains(number))
        whole.add(compute(stage, number));
    });
    held_.emplace(stage.node, Part{Box::whole(node.shape), whole.finish()});
    for (const NodeId done : stage.last_reads) held_.erase(done);
  }
}

SharedNoisy Evaluation::tile(int64_t number) const {
  const Stage& last = task_.staging.stages().back();
  return compute(last, number)
      .values.noisy(task_.context, task_.program->nodes[last.node].number == Number::real);
}

Part Evaluation::compute(const Stage& stage, int64_t number) const {
  const Box tile = stage.tiling.box(number);
  if (!stage.pieces) return compute(stage.node, tile);
  const Node& node = task_.program->nodes[stage.node];
  const Box run = needed_box(*task_.program, node, 0, tile);
  Site site(*task_.program, node, tile, task_.context, {nullptr}, seed_);
  site.piece_count = stage.pieces->count();
  site.piece = [&](int64_t piece) {
    throw_if_interrupted();
    Box box = stage.pieces->box(piece);
    std::ranges::transform(box.first, run.first, box.first.begin(), std::plus());
    const Part part = compute(node.uses.front().node, box);
    return *Site(*task_.program, node, tile, task_.context, {&part}, seed_).noisy_part(0);
  };
  return {tile, compute(stage.node, site)};
}

bool Evaluation::is_rounded_input(NodeId id) const {
  return task_.program->nodes[id].role == Role::input &&
         (task_.roundings[id].allowed || task_.roundings[id].assumed);
}

// An input that may be rounded has noise, which takes many times its size. So it is held that way
// only once a tile needs all of it, as one that is indexed does.
Part Evaluation::read_held(NodeId id, const Box& box) const {
  const Part& held = held_.at(id);
  if (!is_rounded_input(id)) return {box, held.cropped(box)};
  const auto rounded = [&] {
    return with_roundings(id, *held.cropped(box).noisy(task_.context, true));
  };
  if (box.size != held.box.size) return {box, rounded()};
  const std::scoped_lock lock(mutex_);
  if (!rounded_inputs_.contains(id)) rounded_inputs_.emplace(id, rounded());
  return {box, rounded_inputs_.at(id)};
}

Part Evaluation::compute(NodeId root, const Box& tile) const {
  if (held_.contains(root)) return read_held(root, tile);
  const Demands demands = task_.staging.demands(root, tile);
  std::map<NodeId, Part> parts;
  const auto part_of = [&](NodeId id) {
    return parts.contains(id) ? &parts.at(id) : &held_.at(id);
  };
  for (auto entry = demands.rbegin(); entry != demands.rend(); ++entry) {
    const auto& [id, demand] = *entry;
    if (is_rounded_input(id)) parts.emplace(id, read_held(id, demand.box));
    if (held_.contains(id)) continue;
    const Node& node = task_.program->nodes[id];
    std::vector<const Part*> operands;
    for (size_t i = 0; i < node.uses.size(); ++i) {
      const bool needed = needed_box(*task_.program, node, i, demand.box).count() > 0;
      operands.push_back(needed ? part_of(node.uses[i].node) : nullptr);
    }
    const Site site(*task_.program, node, demand.box, task_.context, std::move(operands), seed_);
    parts.emplace(id, Part{demand.box, compute(id, site)});
    for (const Use& use : node.uses) {
      if (demands.contains(use.node) && demands.at(use.node).last_reader == id)
        parts.erase(use.node);
    }
  }
  return {tile, parts.at(root).cropped(tile)};
}

Values Evaluation::compute(NodeId id, const Site& site) const {
  const Task::Rounding& rounding = task_.roundings[id];
  if (rounding.is_the_store) {
    // The judge itself rounds the exact values of a coarse type.
    const DType dtype = *site.node.cast_to;
    return is_plain_float(dtype) ? cast_for_storing(*site.noisy(0), dtype) : site.aligned(0);
  }
  Values values = site.node.compute(site);
  const bool overflows = rounds(site.node) && may_overflow(*values.noisy(site.context, true));
  const bool is_simulated = simulation_ && values.stored() == nullptr;
  if (!overflows && !is_simulated && !rounding.allowed && !rounding.assumed) return values;
  return with_roundings(id, within_range(*values.noisy(site.context, true)));
}

Noisy Evaluation::with_roundings(NodeId id, Noisy values) const {
  const Task::Rounding& rounding = task_.roundings[id];
  const bool really = simulation_ == run_of_real_roundings;
  if (really) values = really_rounded(values, accumulator_format(task_.context.model.accumulator));
  if (rounding.assumed) {
    values = cast_as_guessed(values, *rounding.assumed);
  } else if (rounding.allowed) {
    // Kernels round a softmax's powers before or after they divide.
    const Program& program = *task_.program;
    values = maybe_rounded(values, *rounding.allowed,
                           shift_of_powers(program, program.nodes[id]).has_value());
    if (really) values = really_rounded(values, *rounding.allowed);
  }
  return simulation_ && !really ? perturbed(values, *seed_) : std::move(values);
}

}  // namespace ulpgate
