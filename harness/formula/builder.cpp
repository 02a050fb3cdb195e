#include "formula/builder.h"

#include <bit>

#include "formula/parse.h"
#include "noise/roundings.h"

namespace ulpgate {
namespace {

bool can_be_known(const Program& program, const Node& node) {
  return node.shape.empty() && !node.uses.empty() &&
         std::ranges::all_of(
             node.uses, [&](const Use& use) { return program.nodes[use.node].known.has_value(); });
}

// As Python would, from operands that have no noise.
double known_value(const Program& program, const Node& node) {
  const Problem none;
  const Context context = {none, {}, {DType::f32}};
  std::vector<Part> parts;
  std::vector<const Part*> operands;
  parts.reserve(node.uses.size());
  for (const Use& use : node.uses) {
    const Noisy value = Noisy::input(DType::f32, {&*program.nodes[use.node].known, 1});
    operands.push_back(&parts.emplace_back(Part{{}, value.without_noise()}));
  }
  const Expected result = node.compute(Site(program, node, {}, context, operands, {}))
                              .noisy(context, false)
                              ->expected();
  if (node.number == Number::integer && result.error_bound[0] == INFINITY)
    reject("the result is no integer below 2^53");
  return result.value[0];
}

}  // namespace

Node& Array::node() const { return builder->program.nodes[id]; }

Array Array::integer(int64_t value) const {
  return builder->constant(static_cast<double>(value), Number::integer);
}

Array Array::real(double value) const { return builder->constant(value, Number::real); }

Array Builder::add(Node node) {
  if (element_count(node.shape) > most_elements_of_a_value)
    reject("a value of the shape {} is over the limit of 2^36 elements", format_list(node.shape));
  if (program.nodes.size() == most_terms)
    reject("the formula is over the limit of {} values", with_commas(most_terms));
  node.position = position;
  if (can_be_known(program, node)) {
    node.known = known_value(program, node);
    // A real number keeps its operations, for the kernel may round in each.
    if (node.number != Number::real) return constant(*node.known, node.number);
  }
  program.nodes.push_back(std::move(node));
  return {this, program.nodes.size() - 1};
}

Array Builder::constant(double value, Number number) {
  const auto [found, is_new] = constants_.try_emplace({std::bit_cast<uint64_t>(value), number});
  if (is_new) {
    const auto compute = [value, number](const Site& site) {
      const DType accumulator = site.context.model.accumulator;
      return number == Number::real ? literal(accumulator, value)
                                    : Noisy::input(accumulator, {&value, 1});
    };
    Node node = {Node::Role::constant, number, {}, {}, compute};
    node.known = value;
    found->second = add(std::move(node)).id;
  }
  return {this, found->second};
}

Use broadcast_use(Array x, const Shape& shape) {
  Use use = {x.id};
  int64_t axis = std::ssize(shape) - x.rank();
  for (const int64_t size : x.shape()) {
    use.axes.push_back({size == shape[axis] ? axis : mixed_axis});
    ++axis;
  }
  return use;
}

Array elementwise(Node::Role role, Number number, const Arrays& operands,
                  std::function<Values(const Site&)> compute) {
  Node node = {role, number, {}, {}, std::move(compute)};
  for (const Array& operand : operands) node.shape = broadcast(node.shape, operand.shape());
  for (const Array& operand : operands) node.uses.push_back(broadcast_use(operand, node.shape));
  return operands.front().builder->add(std::move(node));
}

}  // namespace ulpgate
