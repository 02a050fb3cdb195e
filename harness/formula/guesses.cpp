#include "formula/guesses.h"

#include "formula/compile.h"
#include "formula/staging.h"
#include "noise/decisions.h"

namespace ulpgate {

Noisy as_a_factor(const Noisy& x, DType digits_of, DType accumulator) {
  std::vector<double> powers = x.values();
  for (double& power : powers)
    power = std::isnormal(static_cast<float>(power)) ? std::exp2(std::logb(power)) : 1;
  const Noisy binades = Noisy::input(accumulator, powers);
  return cast_as_guessed(x / binades, digits_of) * binades;
}

bool tries_wrong_sums(const Node& node) {
  constexpr double most_flop = 1e7;
  return node.role == Node::Role::product &&
         node.flop_per_element * static_cast<double>(element_count(node.shape)) <= most_flop;
}

Words factor_values(const Problem& problem, const std::string& output) {
  const Program program = compile(problem);
  const Staging staging(program, program.outputs.at(output));
  std::set<std::string> names;
  const auto add_factor = [&](const Node* factor) {
    for (; factor->role == Node::Role::move && !factor->uses.empty();
         factor = &program.nodes[factor->uses.front().node])
      names.insert(factor->name);
    names.insert(factor->name);
  };
  for (const NodeId id : staging.sources()) {
    const Node& node = program.nodes[id];
    if (node.role != Node::Role::product && !contains(node.inner_results, "scores")) continue;
    names.insert(node.inner_results.begin(), node.inner_results.end());
    for (const Use& use : node.uses) add_factor(&program.nodes[use.node]);
  }
  names.erase("");
  return {names.begin(), names.end()};
}

std::set<int64_t> tried_product_lengths(const Problem& problem, const std::string& output) {
  const Program program = compile(problem);
  const Staging staging(program, program.outputs.at(output));
  std::set<int64_t> lengths;
  for (const NodeId id : staging.sources()) {
    const Node& node = program.nodes[id];
    if (tries_wrong_sums(node)) lengths.insert(std::llround(node.flop_per_element / 2));
  }
  return lengths;
}

Words roundable_values(const Problem& problem, const std::string& output) {
  const Program program = compile(problem);
  const Staging staging(program, program.outputs.at(output));
  Words names;
  std::set<std::string> seen = {""};
  for (const NodeId id : staging.sources()) {
    const Node& node = program.nodes[id];
    if (node.number != Number::real) continue;
    Words own = node.inner_results;
    own.push_back(node.name);
    std::ranges::copy_if(own, std::back_inserter(names),
                         [&](auto& name) { return seen.insert(name).second; });
  }
  return names;
}

}  // namespace ulpgate
