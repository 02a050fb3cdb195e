// Adds a formula's operations to its program. Every function here checks its operands, and throws
// InputError.
#pragma once

#include "formula/program.h"
#include "noise/decisions.h"
#include "noise/wide.h"
#include "support/error.h"

namespace ulpgate {

class Builder;

// A node, for writing one operation in terms of others.
struct Array {
  Builder* builder = nullptr;
  NodeId id = 0;

  // Valid until a node is added.
  Node& node() const;
  Shape shape() const { return node().shape; }
  int64_t rank() const { return std::ssize(node().shape); }
  Number number() const { return node().number; }
  Array integer(int64_t value) const;
  Array real(double value) const;
};

using Arrays = std::vector<Array>;

class Builder {
 public:
  // A scalar of known operands is worked out at once, so that it can be a size or an axis.
  Array add(Node node);
  Array constant(double value, Number number);

  Program program;
  TextPosition position;  // of the operation in hand

 private:
  std::map<std::pair<uint64_t, Number>, NodeId> constants_;
};

// `x` broadcast to a result of this shape.
Use broadcast_use(Array x, const Shape& shape);

// arithmetic.cpp
Array operator+(Array a, Array b);
Array operator-(Array a, Array b);
Array operator*(Array a, Array b);
Array operator/(Array a, Array b);
Array operator-(Array x);
Array floor_divide(Array a, Array b);
Array remainder(Array a, Array b);
Array power(Array base, Array exponent);
Array apply(Array x, std::function<Noisy(const Noisy&, const Context&)> function,
            std::optional<Edge> edge = {});
// The elementary functions that are no built-in op, by name.
const std::map<std::string, std::function<Array(Array)>>& elementary_functions();
Array exp(Array x);
Array log(Array x);

// choices.cpp
Array compare(Array a, Array b, Relation relation);
Array operator&(Array a, Array b);
Array operator|(Array a, Array b);
Array operator~(Array x);
Array where(Array condition, Array chosen, Array otherwise);
Array maximum(Array a, Array b);
Array minimum(Array a, Array b);
Array abs(Array x);
Array floor(Array x);
Array cast(Array x, DType dtype);

// A node with a value for each position that its operands broadcast to.
Array elementwise(Node::Role role, Number number, const Arrays& operands,
                  std::function<Values(const Site&)> compute);

// reductions.cpp. Without axes, they take all.
struct Along {
  std::optional<Axes> axes;
  bool keepdims = false;
};

Array sum(Array x, const Along& along);
Array mean(Array x, const Along& along);
Array var(Array x, const Along& along, int64_t ddof);
Array max(Array x, const Along& along);
Array min(Array x, const Along& along);
Array logsumexp(Array x, const Along& along);
// Written out, so that it can be computed by columns too, as a gradient needs it.
Array softmax(Array x, int64_t axis);
Array cumsum(Array x, int64_t axis);
Array sort(Array x, int64_t axis);

// moves.cpp
Array view(Array x, const Shape& shape, std::vector<AxisUse> axes);
// One size may be -1.
Array reshape(Array x, Shape shape);
Array transpose(Array x, Axes order);
Array swapaxes(Array x, int64_t one, int64_t other);
Array broadcast_to(Array x, const Shape& shape);
Array concatenate(const Arrays& parts, int64_t axis);
Array stack(Arrays parts, int64_t axis);
Array repeat(Array x, int64_t count, int64_t axis);
Array arange(Builder& builder, int64_t count);
// Zero above the diagonal that is `offset` columns to the right, or else below it.
Array triangle(Array x, int64_t offset, bool lower);

// indexing.cpp
struct Slice {
  std::optional<int64_t> start = {};
  std::optional<int64_t> stop = {};
  std::optional<int64_t> step = {};

  // Of an axis of this size, with `axis` left at 0.
  AxisUse on(int64_t size) const;
};
struct NewAxis {};
struct Ellipsis {};
using Subscript = std::variant<Array, Slice, NewAxis, Ellipsis>;

Array index(Array x, std::vector<Subscript> subscripts);
Array take_along_axis(Array x, Array indices, int64_t axis);
// Refuses an index outside [lowest, size) when it is computed, unless it is `ignored`.
struct IndexRange {
  int64_t lowest;
  int64_t size;
  std::string of;  // for the message: "axis 0 of w"
  std::optional<int64_t> ignored = {};
};
Array checked_indices(Array indices, const IndexRange& range);

// calls.cpp. The op's outputs, in the order of the inputs whose gradients they are.
Arrays call_op(const Op& op, std::map<std::string, Array> inputs, Attributes attributes);

}  // namespace ulpgate
