// A user's formula as an op. docs/formulas.md has the language, and program.h the design.
#pragma once

#include "ops/op.h"

namespace ulpgate {

// It reads all that it needs from the problem's formula.
const Op& formula_op();

// Whether it has a built-in op's name, but other inputs, attributes or outputs.
bool only_shares_a_name(const Problem& problem);

// The inputs that a formula's indices are made from.
struct IndexInput {
  // The size of the shortest axis that it indexes as it is. Without one, indices are computed from
  // it.
  std::optional<int64_t> size;
};
std::map<std::string, IndexInput> index_inputs(const Problem& problem);

// Throws InputError for an index out of range, among those that take no more flop. It needs only
// those inputs, and all scales and zero points.
void require_valid_indices(const Problem& problem, const Tensors& inputs,
                           double most_flop = INFINITY);

}  // namespace ulpgate
