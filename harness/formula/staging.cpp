#include "formula/staging.h"

#include "reference/rows.h"

namespace ulpgate {
namespace {

using Role = Node::Role;

// The largest value that a tile may compute. Smaller tiles fit the caches, and are worth it if
// they cost nothing. Splitting further must save more: it may need another stage, or leave
// products too thin to repay their packing.
constexpr int64_t cached_elements = 1 << 12;
constexpr int64_t elements_worth_a_stage = 1 << 16;
constexpr int64_t elements_worth_anything = 1 << 20;
constexpr int64_t fewest_product_rows = 64;
constexpr int64_t fewest_columns = 16;

// In a longer formula, a value that is read twice is a stage. Otherwise each stage of a deep model
// would compute the layers before it again.
constexpr size_t most_nodes_to_repeat = 256;

int64_t count_of(const Node& node) { return element_count(node.shape); }

Box widened(const Node& node, Box box) {
  for (const int64_t axis : node.whole_axes) {
    box.first[axis] = 0;
    box.size[axis] = node.shape[axis];
  }
  return box;
}

// `stops` is asked of each node before the root, once its box is final.
template <class Stops>
Demands demands_of(const Program& program, NodeId root, const Box& tile, Stops stops) {
  Demands demands = {{root, {tile, root}}};
  for (auto& [id, demand] : demands) {
    const Node& node = program.nodes[id];
    if (id != root && stops(id, widened(node, demand.box))) continue;
    demand.box = widened(node, demand.box);
    for (size_t i = 0; i < node.uses.size(); ++i) {
      const Box needed = needed_box(program, node, i, demand.box);
      if (needed.count() == 0) continue;
      const auto [found, is_new] = demands.try_emplace(node.uses[i].node, Demand{needed, id});
      if (!is_new) found->second.box = found->second.box.hull(needed);
    }
  }
  return demands;
}

bool is_thin(const Node& node, const Box& box) {
  const size_t rank = box.size.size();
  return node.role == Role::product && rank >= 2 &&
         (box.size.back() < node.shape.back() ||
          box.size[rank - 2] < std::min(fewest_product_rows, node.shape[rank - 2]));
}

}  // namespace

Shape Tiling::counts() const {
  Shape counts = whole;
  for (size_t axis = 0; axis < whole.size(); ++axis)
    counts[axis] = divide_up(whole[axis], tile[axis]);
  return counts;
}

Box Tiling::box(int64_t number) const {
  Box box = {coordinates(number, counts()), tile};
  for (size_t axis = 0; axis < whole.size(); ++axis) {
    box.first[axis] *= tile[axis];
    box.size[axis] = std::min(tile[axis], whole[axis] - box.first[axis]);
  }
  return box;
}

int64_t Tiling::tile_of(int64_t index) const {
  int64_t number = 0;
  for (int64_t axis = std::ssize(whole), tiles = 1; axis-- > 0; index /= whole[axis]) {
    number += index % whole[axis] / tile[axis] * tiles;
    tiles *= divide_up(whole[axis], tile[axis]);
  }
  return number;
}

Indices Tiling::tiles_in(const Box& box) const {
  Box among = box;
  for (size_t axis = 0; axis < whole.size(); ++axis) {
    among.first[axis] = box.first[axis] / tile[axis];
    among.size[axis] = divide_up(box.first[axis] + box.size[axis], tile[axis]) - among.first[axis];
  }
  return among.places_in(Box::whole(counts()));
}

struct Staging::Footprint {
  int64_t largest = 0;  // of the values that a tile computes
  std::set<NodeId> new_stages;
  int64_t largest_stage = 0;
  bool is_thin = false;
};

Staging::Staging(const Program& program, NodeId result)
    : program_(program), is_stage_(result + 1), largest_source_(result + 1) {
  find_sources(result);
  int64_t largest_in_a_tile = 0;
  for (auto id = sources_.rbegin(); id != sources_.rend(); ++id) {
    if (!is_stage_[*id]) continue;
    const Node& node = program.nodes[*id];
    Stage& added = stages_.emplace_back(Stage{*id, {node.shape, node.shape}});
    Tiling& tiling = added.tiling;
    if (count_of(node) > 0) {
      Footprint chosen = node.takes_pieces ? choose_pieces(added) : choose_tiling(*id, tiling);
      // What cannot be split, as a sum of everything, gets its operands from stages that can.
      if (!node.takes_pieces && tiling.count() == 1 && chosen.largest > elements_worth_a_stage) {
        for (const Use& use : node.uses)
          is_stage_[use.node] = program.nodes[use.node].role != Role::input;
        chosen = footprint(*id, tiling);
      }
      for (const NodeId stage : chosen.new_stages) is_stage_[stage] = true;
      largest_in_a_tile = std::max(largest_in_a_tile, chosen.largest);
    }
  }
  std::ranges::reverse(stages_);
  find_last_reads();
  most_held_ += largest_in_a_tile;
}

void Staging::find_sources(NodeId result) {
  std::vector<int> readers(result + 1);
  is_stage_[result] = true;
  largest_tensor_ = count_of(program_.nodes[result]);
  for (NodeId id = result + 1; id-- > 0;) {
    if (readers[id] == 0 && id != result) continue;
    const Node& node = program_.nodes[id];
    sources_.push_back(id);
    for (const Use& use : node.uses) ++readers[use.node];
    if (node.role == Role::input) largest_tensor_ = std::max(largest_tensor_, count_of(node));
  }
  std::ranges::reverse(sources_);
  for (const NodeId id : sources_) {
    const Node& node = program_.nodes[id];
    largest_source_[id] = count_of(node);
    for (const Use& use : node.uses)
      largest_source_[id] = std::max(largest_source_[id], largest_source_[use.node]);
    if (sources_.size() > most_nodes_to_repeat && readers[id] > 1 && !node.uses.empty() &&
        count_of(node) <= largest_tensor_)
      is_stage_[id] = true;
    if (node.takes_pieces) is_stage_[id] = true;
  }
}

bool Staging::is_held(NodeId node) const {
  return is_stage_[node] || program_.nodes[node].role == Role::input;
}

Demands Staging::demands(NodeId stage, const Box& tile) const {
  return demands_of(program_, stage, tile, [&](NodeId id, const Box&) { return is_held(id); });
}

std::map<NodeId, std::set<int64_t>> Staging::tiles_behind(const Indices& tiles) const {
  std::map<NodeId, std::set<int64_t>> needed = {
      {stages_.back().node, {tiles.begin(), tiles.end()}}};
  for (auto stage = stages_.rbegin(); stage != stages_.rend(); ++stage) {
    for (const int64_t tile : needed[stage->node]) {
      for (const auto& [id, demand] : demands(stage->node, stage->tiling.box(tile))) {
        if (id == stage->node || !is_stage_[id]) continue;
        const Tiling& tiling = std::ranges::lower_bound(stages_, id, {}, &Stage::node)->tiling;
        std::set<int64_t>& earlier = needed[id];
        if (std::ssize(earlier) < tiling.count())
          std::ranges::copy(tiling.tiles_in(demand.box), std::inserter(earlier, earlier.end()));
      }
    }
  }
  return needed;
}

bool Staging::is_better_held(NodeId id, const Box& box, int64_t tiles) const {
  const Node& node = program_.nodes[id];
  const bool repeated = static_cast<double>(tiles) * static_cast<double>(box.count()) >=
                        1.9 * static_cast<double>(count_of(node));
  // Copies, such as the keys of grouped heads, are as quick to make again as to read.
  const bool copies = node.role == Role::move && count_of(node) > largest_tensor_;
  return repeated && !copies && largest_source_[id] > cached_elements;
}

// The first and the last tile stand for all: they differ where values are joined.
Staging::Footprint Staging::footprint(NodeId stage, const Tiling& tiling) const {
  Footprint found;
  const int64_t tiles = tiling.count();
  const auto note = [&](NodeId id, const Box& box) {
    const Node& node = program_.nodes[id];
    found.largest = std::max(found.largest, box.count());
    found.is_thin = found.is_thin || is_thin(node, box);
    // These load all of their operand, even if it is held.
    if (node.role == Role::reduction || node.role == Role::choice)
      found.largest = std::max(found.largest, needed_box(program_, node, 0, box).count());
  };
  const auto stops = [&](NodeId id, const Box& box) {
    if (is_held(id)) return true;
    if (is_better_held(id, box, tiles)) {
      found.new_stages.insert(id);
      found.largest_stage = std::max(found.largest_stage, count_of(program_.nodes[id]));
      return true;
    }
    note(id, box);
    return false;
  };
  for (const int64_t number : std::set<int64_t>{0, tiles - 1}) {
    note(stage, tiling.box(number));
    demands_of(program_, stage, tiling.box(number), stops);
  }
  if (!tiling.tile.empty() && tiling.tile.back() < std::min(fewest_columns, tiling.whole.back()))
    found.is_thin = true;
  return found;
}

// Halves the tile, on the outermost axis that serves, for as long as that pays.
Staging::Footprint Staging::choose_tiling(NodeId stage, Tiling& tiling) const {
  const Axes& whole_axes = program_.nodes[stage].whole_axes;
  Footprint current = footprint(stage, tiling);
  while (current.largest > cached_elements) {
    std::optional<std::pair<Tiling, Footprint>> best;
    int64_t lowest_price = current.largest;
    for (size_t axis = 0; axis < tiling.tile.size() && lowest_price > cached_elements; ++axis) {
      if (tiling.tile[axis] == 1 || std::ranges::count(whole_axes, axis) > 0) continue;
      Tiling halved = tiling;
      halved.tile[axis] = divide_up(tiling.tile[axis], 2);
      Footprint trial = footprint(stage, halved);
      const int64_t price = trial.is_thin ? elements_worth_anything
                            : trial.new_stages.size() > current.new_stages.size()
                                ? elements_worth_a_stage
                                : cached_elements;
      if (price >= lowest_price || trial.largest >= current.largest ||
          trial.largest_stage > std::max(largest_tensor_, elements_worth_anything))
        continue;
      lowest_price = price;
      best.emplace(std::move(halved), std::move(trial));
    }
    if (!best) break;
    std::tie(tiling, current) = std::move(*best);
  }
  return current;
}

// Each piece is a stretch of the run, in its order.
Staging::Footprint Staging::choose_pieces(Stage& stage) const {
  const Node& node = program_.nodes[stage.node];
  const NodeId operand = node.uses.front().node;
  stage.tiling.tile.assign(node.shape.size(), 1);
  Shape run = needed_box(program_, node, 0, stage.tiling.box(0)).size;
  Shape piece = run;
  for (int64_t& size : piece) {
    const int64_t others = element_count(piece) / size;
    size = std::clamp<int64_t>(piece_length / others, 1, size);
  }
  stage.pieces = {std::move(run), piece};
  const Tiling pieces = {program_.nodes[operand].shape, piece};
  if (is_held(operand)) return {element_count(piece), {}};
  // An operand that cannot compute so small a part would compute the rest again for each.
  if (is_better_held(operand, widened(program_.nodes[operand], pieces.box(0)), pieces.count()) &&
      !program_.nodes[operand].whole_axes.empty())
    return {element_count(piece), {operand}};
  return footprint(operand, pieces);
}

void Staging::find_last_reads() {
  // The last stage that computes or reads each node.
  std::vector<NodeId> last(is_stage_.size());
  for (auto id = sources_.rbegin(); id != sources_.rend(); ++id) {
    for (const Use& use : program_.nodes[*id].uses)
      last[use.node] = std::max(last[use.node], is_stage_[*id] ? *id : last[*id]);
  }
  int64_t held = 0;
  for (const Stage& stage : stages_) {
    if (&stage == &stages_.back()) break;
    std::ranges::lower_bound(stages_, last[stage.node], {}, &Stage::node)
        ->last_reads.push_back(stage.node);
    held += count_of(program_.nodes[stage.node]);
    most_held_ = std::max(most_held_, held);
    for (const NodeId done : stage.last_reads) held -= count_of(program_.nodes[done]);
  }
}

double Staging::flop() const {
  double flop = 0;
  for (const NodeId id : sources_)
    flop += program_.nodes[id].flop_per_element * static_cast<double>(count_of(program_.nodes[id]));
  return flop;
}

}  // namespace ulpgate
