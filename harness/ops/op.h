// One record an op. Each file in this folder registers its own; see docs/development.md.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "ops/reference.h"
#include "tensor/fill.h"

namespace ulpgate {

struct InputSpec {
  std::string name;
  bool optional = false;
};

struct AttributeSpec {
  enum class Kind { flag, integer, real, word, integers };

  std::string name;
  Kind kind;
  std::optional<Attribute> fallback = {};  // without one, the shape rule supplies it
  Words words = {};
};

AttributeSpec flag_attribute(std::string name, bool fallback);
AttributeSpec integer_attribute(std::string name, int64_t fallback);
AttributeSpec integers_attribute(std::string name);
// The first word is the default.
AttributeSpec word_attribute(std::string name, Words words);

using OutputShapes = std::map<std::string, Shape>;
using Formula = std::function<Noisy(const std::vector<Noisy>& operands, const Attributes&)>;

struct Op {
  std::string name;
  std::vector<InputSpec> inputs;
  std::vector<AttributeSpec> attributes = {};
  // Checks shapes and attributes, and writes out those that depend on the shapes, so that back
  // ends see one form. Throws InputError.
  std::function<OutputShapes(Problem&)> shape_rule;
  std::function<Reference(const Context&, const std::string& output)> reference;
  // For sums of products, the most terms in any sum: such ops get the exact probe.
  std::function<int64_t(const Problem&)> longest_sum = {};
  // For elementwise ops, which may also be steps of an epilogue.
  Formula formula = {};
};

// Its inputs broadcast to the output `y`.
Op elementwise_op(std::string name, const Words& inputs, std::vector<AttributeSpec> attributes,
                  Formula formula);

struct RegisterOp {
  explicit RegisterOp(Op op);
};

const Op* find_op(const std::string& name);
Words op_names();

// Adds the default attributes and the outputs to a problem of a known op. Throws InputError.
void complete(Problem& problem);

// With the problem's epilogue.
Reference reference_for(const Context& context, const std::string& output);

// The fill that makes every partial sum exact, if the problem is a sum of products.
std::optional<Fill> probe_fill(const Problem& problem, const Arithmetic& arithmetic);

}  // namespace ulpgate
