// Scales and zero points, with the meaning of ONNX's DequantizeLinear and QuantizeLinear.
#pragma once

#include "problem/problem.h"

namespace ulpgate {

// Checks the shapes of each tensor's scale and zero point, and writes out its block. Throws
// InputError.
void complete_blocks(Problem& problem);

// The shape of a scale with a value for each block.
Shape blocks_in(const Shape& shape, const Shape& block);

// What an input is to the tensor that names it.
struct Parameter {
  bool is_scale;  // or else a zero point
  std::string owner_name;
  const Operand& owner;
  bool of_output;
};

// One for each tensor that names this input.
std::vector<Parameter> uses_as_parameter(const Problem& problem, const std::string& input);

}  // namespace ulpgate
