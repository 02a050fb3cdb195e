// A formula for one problem: a list of nodes, each a tensor of a known shape. A node can be
// computed on any box, from the boxes of its operands that `needed_box` names. So a tile of an
// output needs only a tile of each value before it, as far as the formula's shape allows.
#pragma once

#include "formula/values.h"
#include "ops/op.h"

namespace ulpgate {

using NodeId = size_t;

// Of any one value, and of the values that are held at once.
constexpr int64_t most_elements_of_a_value = int64_t{1} << 36;
constexpr int64_t most_elements_held = int64_t{1} << 31;

// From the narrowest to the widest.
enum class Number { boolean, integer, real };

// How a node reads one axis of an operand: at first + step * i for position i of its own `axis`,
// or, if that is `mixed_axis`, `count` positions from `first`, wherever it is.
struct AxisUse {
  int64_t axis;
  int64_t first = 0;
  int64_t step = 1;
  int64_t count = 1;
};

struct Use {
  NodeId node;
  std::vector<AxisUse> axes = {};  // none for a reshape
  bool steers = false;             // as an index or a condition
};

class Site;

struct Node {
  enum class Role {
    input,
    constant,
    move,        // each value is one of an operand's
    choice,      // or its magnitude or negation, chosen by the values
    arithmetic,  // can be exact
    function,
    jump,  // a comparison or a required rounding
    reduction,
    call,
    product  // a call that multiplies matrices
  };

  Role role;
  Number number;
  Shape shape;
  std::vector<Use> uses = {};
  std::function<Values(const Site&)> compute = {};
  Axes whole_axes = {};  // which it cannot compute a part of
  bool reshapes = false;
  double flop_per_element = 1;
  int64_t run = 1;  // so many of its values share an error, as a row of softmax does

  TextPosition position = {};
  std::string name = {};                  // of the input, or that it is assigned to
  Words inner_results = {};               // of a call
  std::optional<double> known = {};       // of a scalar that no input affects
  std::optional<NodeId> largest_of = {};  // it is that node's maximum along some axes
  std::optional<NodeId> argument = {};    // the x of a call to an activation's gradient
  std::optional<DType> cast_to = {};
  bool is_written = false;    // the result of a whole operation of the text, and not a step of one
  bool takes_pieces = false;  // a reduction of runs that are too long to hold: see Site::piece
  bool decides = false;       // a jump depends on it, so it pays to find out where it is exact
};

// A tensor that indexes an axis of this size.
struct IndexUse {
  NodeId node;
  int64_t size;
  NodeId checked;  // the node that refuses an index out of range
};

struct Program {
  std::vector<Node> nodes;  // each after its operands
  std::map<std::string, NodeId> outputs = {};
  std::vector<IndexUse> indices = {};
};

// The maximum in exp(s - max(s)), if the node has that form.
std::optional<NodeId> shift_of_powers(const Program& program, const Node& node);

// It is empty if this box of the node needs nothing of that operand.
Box needed_box(const Program& program, const Node& node, size_t operand, const Box& box);

// One node on one box, with its operands at hand.
class Site {
 public:
  // `parts` has a null for an operand of which nothing is needed.
  Site(const Program& program, const Node& of, const Box& at, const Context& in,
       std::vector<const Part*> parts, std::optional<uint64_t> seed)
      : node(of),
        box(at),
        context(in),
        simulation(seed),
        program_(program),
        parts_(std::move(parts)) {}

  const Node& operand(size_t i) const { return program_.nodes[node.uses[i].node]; }
  const Part* part(size_t i) const { return parts_[i]; }
  Box needed(size_t i) const { return needed_box(program_, node, i, box); }
  // For each element of the box, its place in the operand's part. A mixed axis is at its first.
  Indices places(size_t i) const;

  // The operand's value for each element of the box.
  Values aligned(size_t i) const;
  // The same as Noisy, or just one value for a scalar.
  SharedNoisy noisy(size_t i) const;
  // Or one for each run, if it is broadcast along the last axes alone.
  SharedNoisy per_run(size_t i) const;
  // The box of it that is needed.
  Values cropped(size_t i) const;
  SharedNoisy cropped_noisy(size_t i) const;
  // All that is at hand of it.
  SharedNoisy noisy_part(size_t i) const;

  const Node& node;
  const Box& box;
  const Context& context;
  std::optional<uint64_t> simulation;  // the seed of its signs, in one
  // For a node that takes pieces, the box is one element, and these give its run in order.
  int64_t piece_count = 0;
  std::function<Noisy(int64_t)> piece;

 private:
  Strides steps_in_part(size_t i) const;
  SharedNoisy as_noisy(size_t i, const Values& values) const;
  bool is_real_input(size_t i) const;

  const Program& program_;
  std::vector<const Part*> parts_;
};

}  // namespace ulpgate
