// What a diagnosis may guess of a formula.
#pragma once

#include <set>

#include "formula/program.h"

namespace ulpgate {

// In Context::rounded_values, this stands for the factors of every product. Their range is not
// narrowed, so f16 means TF32.
inline const std::string all_factors = "(factors)";

// Rounded to the digits of this type.
Noisy as_a_factor(const Noisy& x, DType digits_of, DType accumulator);

// A wrong sum is tried term by term, so only in a small product.
bool tries_wrong_sums(const Node& node);

// The names in `may_round` that bear on an output, in the order of computing them.
Words roundable_values(const Problem& problem, const std::string& output);
// Of those, the factors of matrix products, and the inner results of ops that multiply matrices.
Words factor_values(const Problem& problem, const std::string& output);
// How many terms the output's products add, for those in which a wrong sum is tried.
std::set<int64_t> tried_product_lengths(const Problem& problem, const std::string& output);

}  // namespace ulpgate
