// What a kernel is asked to compute: everything but the data.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "tensor/dtype.h"
#include "tensor/shape.h"

namespace ulpgate {

// Flags are integers.
using Attribute =
    std::variant<int64_t, double, std::string, std::vector<int64_t>, std::vector<double>>;

struct Attributes : std::map<std::string, Attribute> {
  using map::map;

  int64_t integer(const std::string& name) const { return std::get<int64_t>(at(name)); }
  bool flag(const std::string& name) const { return integer(name) != 0; }
  double real(const std::string& name) const { return std::get<double>(at(name)); }
  std::string text(const std::string& name) const { return std::get<std::string>(at(name)); }
  std::vector<int64_t> integers(const std::string& name) const {
    return std::get<std::vector<int64_t>>(at(name));
  }
};

// A stored value stands for (value - zero point) * scale.
struct Quantisation {
  // Names of inputs, or empty.
  std::string scale = {};
  std::string zero_point = {};
  Shape block =
      {};  // the elements on each axis that share one of each; complete_blocks fills it in

  bool operator==(const Quantisation&) const = default;
};

struct Operand {
  DType dtype;
  Shape shape;
  std::optional<Strides> strides = {};  // none: dense, and the kernel may choose its own layout
  std::string alias = {};               // for an output, the input whose memory it overwrites
  Quantisation quantisation = {};

  bool is_quantised() const {
    return !quantisation.scale.empty() || !quantisation.zero_point.empty();
  }
  Strides layout() const { return strides ? *strides : dense_strides(shape); }
};

using Operands = std::map<std::string, Operand>;

// A fused elementwise op on the result so far and, for a binary one, on a further input.
struct Step {
  std::string op;
  Attributes attributes = {};
  std::string input = {};
};

struct Formula;

struct Problem {
  std::string op;
  DType dtype = DType::f32;  // of the tensors that name none of their own
  Attributes attributes = {};
  Operands inputs = {};
  Operands outputs = {};
  std::vector<Step> epilogue = {};
  std::shared_ptr<const Formula> formula = {};  // then the reference, whatever `op` is
  bool hides_built_in = false;  // `op` is a plugin's own, with no formula, though we have the name

  bool has(const std::string& input) const { return inputs.contains(input); }
  const Shape& shape(const std::string& input) const { return inputs.at(input).shape; }
  void add_input(const std::string& name, Shape shape) { inputs[name] = {dtype, std::move(shape)}; }
  // Throws InputError.
  void require_shape(const std::string& input, const Shape& wanted) const;
};

// Everything in the problem as one line. Baselines store its digest, so its form is fixed.
std::string canonical_key(const Problem& problem);

}  // namespace ulpgate
