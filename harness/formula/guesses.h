// What a diagnosis may guess of a formula's matrix products.
#pragma once

#include "formula/program.h"

namespace ulpgate {

// In Context::rounded_values, this stands for the factors of every product. Their range is not
// narrowed, so f16 means TF32.
inline const std::string all_factors = "(factors)";

// Rounded to the digits of this type.
Noisy as_a_factor(const Noisy& x, DType digits_of, DType accumulator);

// A wrong sum is tried term by term, so only in a small product.
bool tries_wrong_sums(const Node& node);

}  // namespace ulpgate
