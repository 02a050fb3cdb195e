// Ops whose every output element is a formula over the inputs at its position.
#pragma once

#include "ops/op.h"

namespace ulpgate {

// The rule over those of the inputs that the problem has, broadcast to the output.
MakeReference elementwise_reference(const Words& inputs, const Elementwise& rule);

// For a function of x, times the other inputs.
MakeReference scaled_function_reference(const Words& inputs, const Elementwise& rule);

// Its inputs broadcast to the output `y`.
Op elementwise_op(std::string name, const Words& inputs, std::vector<AttributeSpec> attributes,
                  Elementwise rule);

// Of an op with the one input x. `slope` is its derivative at x.
Op unary_gradient_op(const Op& forward, const Elementwise& slope);

}  // namespace ulpgate
