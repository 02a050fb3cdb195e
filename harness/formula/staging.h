// How one value of a program is computed in little memory.
//
// It is cut into tiles, and each tile computes the boxes that it needs of the nodes before it. A
// node that several tiles would compute again, such as the keys of attention or a column's mean,
// becomes a stage: it is computed first, in tiles of its own, and held whole. So does a
// reduction of a long run, which computes its operand a piece at a time.
#pragma once

#include <set>

#include "formula/program.h"

namespace ulpgate {

struct Tiling {
  Shape whole;
  Shape tile;

  Shape counts() const;
  int64_t count() const { return element_count(whole) == 0 ? 0 : element_count(counts()); }
  Box box(int64_t number) const;
  int64_t tile_of(int64_t index) const;
  // Those that overlap the box.
  Indices tiles_in(const Box& box) const;
};

struct Stage {
  NodeId node;
  Tiling tiling;
  std::vector<NodeId> last_reads = {};  // the earlier stages that no later one needs
  std::optional<Tiling> pieces = {};    // of one run of its operand, if it takes pieces
};

struct Demand {
  Box box;
  NodeId last_reader;
};

// Of the nodes that a tile computes or reads, the last first.
using Demands = std::map<NodeId, Demand, std::greater<>>;

class Staging {
 public:
  Staging(const Program& program, NodeId result);

  // In the order of computing them. The last is the result.
  const std::vector<Stage>& stages() const { return stages_; }
  // Whether it is at hand whole, as an input or a stage, when a later stage needs it.
  bool is_held(NodeId node) const;
  Demands demands(NodeId stage, const Box& tile) const;
  // By stage, the tiles that these tiles of the result need.
  std::map<NodeId, std::set<int64_t>> tiles_behind(const Indices& tiles) const;
  // The nodes that the result depends on, and itself, in order.
  const std::vector<NodeId>& sources() const { return sources_; }

  double flop() const;
  // Of the stages and one tile's largest value together, at most.
  int64_t most_held() const { return most_held_; }

 private:
  struct Footprint;

  Footprint footprint(NodeId stage, const Tiling& tiling) const;
  Footprint choose_tiling(NodeId stage, Tiling& tiling) const;
  Footprint choose_pieces(Stage& stage) const;
  bool is_better_held(NodeId node, const Box& box, int64_t tiles) const;
  void find_sources(NodeId result);
  void find_last_reads();

  const Program& program_;
  std::vector<NodeId> sources_;
  std::vector<bool> is_stage_;
  std::vector<int64_t> largest_source_;  // of each node, itself included
  int64_t largest_tensor_ = 0;           // among the inputs and the result
  std::vector<Stage> stages_;
  int64_t most_held_ = 0;
};

}  // namespace ulpgate
