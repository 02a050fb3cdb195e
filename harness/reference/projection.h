// Freivalds' check of a product of whole numbers: with random weights v, y v = a (b v) + bias v.
// It reads each operand once, and multiplies no matrices.
#pragma once

#include "reference/loop_nest.h"

namespace ulpgate {

// The rows of one batch in which `y` is not the exact product. A row with one wrong value is always
// found, and any other wrong row is missed with a probability below 2^-20.
Indices rows_that_differ(const LoopNest& nest, const Position& batch, const Tensor& y);

}  // namespace ulpgate
