#include "formula/shared_errors.h"

#include <algorithm>

namespace ulpgate {
namespace {

using Role = Node::Role;

// A single rounding is below twice its deviation, which is the rms limit for so many errors.
constexpr int64_t errors_of_a_single_rounding = 64;

// At most how many different values it has, given that of each node before it.
int64_t variety_of(const Node& node, const std::vector<int64_t>& varieties, const Tensors& inputs) {
  if (node.role == Role::input) return few_distinct_values(inputs.at(node.name));
  const int64_t count = element_count(node.shape);
  if (node.uses.empty() || node.role == Role::reduction || node.role == Role::product ||
      !node.whole_axes.empty())
    return count;
  double combinations = 1;
  for (const Use& use : node.uses) combinations *= static_cast<double>(varieties[use.node]);
  return combinations < static_cast<double>(count) ? static_cast<int64_t>(combinations) : count;
}

}  // namespace

int64_t independent_errors(const Program& program, const Staging& staging, const Tensors& inputs) {
  int64_t fewest = std::numeric_limits<int64_t>::max();
  std::vector<int64_t> varieties(program.nodes.size());
  for (const NodeId id : staging.sources()) {
    const Node& node = program.nodes[id];
    const int64_t count = element_count(node.shape);
    varieties[id] = std::max<int64_t>(variety_of(node, varieties, inputs), 1);
    if (node.number != Number::real || node.known || count == 0) continue;
    if (node.role == Role::reduction || node.role == Role::call || node.role == Role::product)
      fewest = std::min(fewest, count / node.run);
    if (node.role == Role::arithmetic || node.role == Role::function)
      fewest = std::min(fewest, std::max(count, errors_of_a_single_rounding));
    // Equal arguments share a function's error, which can be several roundings.
    const int64_t arguments = varieties[node.argument.value_or(id)];
    if ((node.role == Role::function || node.argument) && arguments < count)
      fewest = std::min(fewest, arguments);
  }
  return fewest;
}

}  // namespace ulpgate
