// The inputs of the exact probe: small whole numbers, on which every partial sum is exact.
#pragma once

#include "noise/arithmetic.h"
#include "problem/problem.h"
#include "tensor/tensor.h"

namespace ulpgate {

// A sum of products has one. So has any exact op with a quantised output, for the sake of its ties.
bool has_probe(const Problem& problem, const Arithmetic& arithmetic);

// Scales become powers of two, and each quantised value lies beside its zero point.
void fill_probe(const Problem& problem, const Tensors& inputs, uint64_t seed);

}  // namespace ulpgate
