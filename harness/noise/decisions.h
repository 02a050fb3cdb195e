// Functions that jump: comparisons, choices and required roundings. A value has one answer unless
// its noise reaches the boundary. Then either side passes, and the jump travels on in the error
// bound. A truth value is 0 or 1, with a bound of 1 where it is in doubt.
#pragma once

#include "noise/noisy.h"

namespace ulpgate {

// The orders for which a comparison is true.
struct Relation {
  bool less = false;
  bool equal = false;
  bool greater = false;
  bool unordered = false;
};

Noisy compare(const Noisy& a, const Noisy& b, Relation relation);
// Of truth values.
Noisy both(const Noisy& a, const Noisy& b);
Noisy select(const Noisy& condition, const Noisy& chosen, const Noisy& otherwise);

// An operation on exact whole numbers. It is unspecified where either has noise.
Noisy of_whole_numbers(const Noisy& a, const Noisy& b, double (*operation)(double, double));

Noisy abs(const Noisy& x);
Noisy floor(const Noisy& x);
// floor(a / b), which is exact for exact operands.
Noisy floor_quotient(const Noisy& a, const Noisy& b);
// To nearest even, saturating where the type does.
Noisy cast(const Noisy& x, DType dtype);
// For a diagnosis, in which a value that the accumulator holds has no noise, so a tie is no doubt.
Noisy cast_as_guessed(const Noisy& x, DType dtype);
// Only the exact values, so that a tie has one answer. The judge allows for the others' rounding.
Noisy cast_for_storing(const Noisy& x, DType dtype);

// NaN wins, or sorts last. Where noise could change the order, the result allows for that.
Noisy maximum(const Noisy& a, const Noisy& b);
Noisy largest_of_runs(const Noisy& x, size_t runs);
Noisy sorted_runs(const Noisy& x, size_t runs);
// x - largest, before a softmax. The error of `largest` cancels in the end, and in the largest
// element itself at once. `largest` has one value for each run of x, or for each element.
Noisy below_largest(const Noisy& x, const Noisy& largest);

}  // namespace ulpgate
