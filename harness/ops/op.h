// One record an op. Each file in this folder registers its own; see docs/development.md.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "problem/formula.h"
#include "reference/rows.h"

namespace ulpgate {

class CaseRng;

struct InputSpec {
  enum class Kind {
    real,
    positive,  // only so for generated cases; a case file may give any values
    mask,      // booleans or integers say which positions count
    labels,    // integers, by default i32: classes on axis 1 of x, or ignore_index
    lengths,   // integers, by default i32: how many of its keys each sequence has
  };

  std::string name;
  bool optional = false;
  Kind kind = Kind::real;
};

inline bool holds_indices(InputSpec::Kind kind) {
  return kind == InputSpec::Kind::labels || kind == InputSpec::Kind::lengths;
}

struct AttributeSpec {
  enum class Kind { flag, integer, real, word, integers };

  std::string name;
  Kind kind;
  std::optional<Attribute> fallback = {};  // without one, the shape rule supplies it if it must
  Words words = {};
  // Set it on an attribute that a released op gains. At its default it then stays out of the
  // problem's digest, and any other value goes only to plugins that ask for it.
  bool added_later = false;
};

AttributeSpec flag_attribute(std::string name, bool fallback);
AttributeSpec integer_attribute(std::string name, int64_t fallback);
AttributeSpec real_attribute(std::string name, double fallback);
AttributeSpec integers_attribute(std::string name);
// The first word is the default.
AttributeSpec word_attribute(std::string name, Words words);

using OutputShapes = std::map<std::string, Shape>;
using MakeReference = std::function<Reference(const Context&, const std::string& output)>;

// A block of an elementwise op's inputs, in the order of its signature.
struct Block {
  std::vector<Noisy> operands;
  const Attributes& attributes;
  const Context& context;

  const Noisy& operator[](size_t i) const { return operands[i]; }
};

using Elementwise = std::function<Noisy(const Block&)>;

// What it takes to judge a problem, beyond its tensors.
struct Cost {
  double flop = 0;
  int64_t bytes = 0;
};

// For each axis of an input, the output's axis that it runs along. It is `mixed_axis` if an output
// value may need any of its positions.
using ParallelAxes = std::function<Axes(const Problem&, const std::string& input)>;
constexpr int64_t mixed_axis = -1;

// A problem that gives one row of another's outputs, and nothing more.
struct LoneRow {
  Attributes attributes;
  Tensors inputs;  // those that are not simply the row's slice
};
// `single` is the problem at a batch size of 1. Gives nothing if a slice of each input will do.
using RowAlone = std::function<std::optional<LoneRow>(const Problem& whole, const Tensors& inputs,
                                                      const Problem& single, int64_t row)>;

struct Op {
  std::string name;
  std::vector<InputSpec> inputs;
  std::vector<AttributeSpec> attributes = {};
  // Checks shapes and attributes, and writes out those that depend on the shapes, so that back
  // ends see one form. Throws InputError.
  std::function<OutputShapes(Problem&)> shape_rule;
  MakeReference reference;
  // Sets the attributes and the input shapes of a small, valid problem.
  std::function<void(CaseRng&, Problem&)> draw;
  // For sums of products, the most terms in any sum: such ops get the exact probe.
  std::function<int64_t(const Problem&)> longest_sum = {};
  // Whether it makes whole numbers of whole numbers. On integer types it is then judged exactly.
  bool keeps_integers = false;
  // For any other op whose flop grow faster than its tensors.
  bool multiplies_matrices = false;
  // For elementwise ops, which may also be steps of an epilogue.
  Elementwise elementwise = {};
  // The names that `may_round` takes for it.
  Words inner_results = {};
  // Lets a formula call it on a part of its operands. Without this, the call is made whole.
  ParallelAxes parallel_axes = {};
  // For a formula, whose cost its tensors do not tell.
  std::function<Cost(const Problem&)> cost = {};
  // Statistics that the shape rule gives only if `outputs` holds them already. They are f32 by
  // default, and f64 in an f64 problem.
  Words optional_outputs = {};
  // What a problem uses that a released op gained, beside attributes. It goes only to plugins that
  // ask for each of these as for an attribute.
  std::function<Words(const Problem&)> later_forms = {};
  // Adds such forms and attributes to a drawn problem. A seed's own draw stays as it was released.
  std::function<void(CaseRng&, Problem&)> draw_later_forms = {};
  // For batch invariance, where a row needs more than its own slice of the inputs.
  RowAlone row_alone = {};
  // Other ways to define or compute it, in a message's words, which its reference knows.
  Words other_conventions = {};
  // How many values its reference holds at once, where the shapes may make that millions.
  std::function<int64_t(const Problem&)> held_values = {};

  // An epilogue's inputs are real.
  InputSpec::Kind kind_of(const std::string& input) const;
};

// OP_grad: it adds the input dy, and gives "d" plus the name of each of `inputs` that is present.
Op gradient_op(const Op& forward, const Words& inputs, MakeReference reference,
               std::function<int64_t(const Problem&)> longest_sum = {});

Op keeping_integers(Op op);

// For an input that broadcasts to an output of this rank, and is mixed along some of its axes.
Axes broadcast_along(const Shape& input, size_t rank, const Axes& mixed = {});

struct RegisterOps {
  explicit RegisterOps(const std::vector<Op>& ops);
};

const Op* find_op(const std::string& name);
// Of a problem or a case: its formula's, or else the built-in one. Null for a plugin's own op.
template <class Named>
const Op* op_of(const Named& named) {
  if constexpr (requires { named.hides_built_in; }) {
    if (named.hides_built_in) return nullptr;
  }
  return named.formula ? named.formula->op : find_op(named.op);
}
// The built-in op whose inputs and attributes it has, if any.
template <class Named>
const Op* signature_of(const Named& named) {
  return named.formula ? named.formula->namesake : op_of(named);
}
Words op_names();

// The most terms in any sum of products, or 1 for an op that has none.
double terms_of(const Problem& problem);

// Counts a negative axis from the end. Throws InputError if it is outside the shape.
int64_t normalised_axis(int64_t axis, const Shape& shape);

void add_defaults(const Op& op, Attributes& attributes);
// Adds the default attributes and the outputs to a problem of a known op: of the optional ones,
// those that are `listed`. Throws InputError.
void complete(Problem& problem, const Words& listed = {});
// The type of an output that names none.
DType default_type(const Op* op, const std::string& output, DType of_problem);
// The error about a name that is no output of a completed problem.
std::string unknown_output(const Problem& problem, const std::string& name);

// Without those that were added later and have their defaults: what the op's first release saw.
Attributes without_later_defaults(const Op& op, Attributes attributes);
Problem without_later_defaults(Problem problem);

// From flags of the keys that take part, as ONNX and PyTorch have them, to what is added to the
// scores.
Tensor additive_mask(const Tensor& flags);

}  // namespace ulpgate
