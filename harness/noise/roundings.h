// The roundings of a formula's values: allowed for, left out where they cannot happen, or made.
#pragma once

#include "noise/noisy.h"

namespace ulpgate {

// A number that the kernel holds rounded. All that use it share its error, so where the true error
// is above the typical one, it is the deviation.
Noisy literal(DType accumulator, double value);

// Allows for a rounding to this format, unless the value is exact and needs none. Among subnormals
// it adds a variance, where `rounded` adds a bound that a long sum would make useless.
// A value loses no more than its distance from 0, nor from 1, where probabilities and gates end.
// The latter does not hold if kernels round it `at_any_scale`.
Noisy maybe_rounded(const Noisy& x, const FloatFormat& format, bool at_any_scale);

// Kernels that take exp2(x log2(e) - max log2(e)) round each logit at its own size. Beyond 2^20
// that form is useless, so it is no excuse: a row that is masked with -1e9 stays uniform.
Noisy scaled_first(Noisy logits);

// Allows for the error of an approximate reciprocal, which GPUs divide by.
Noisy through_reciprocal(Noisy quotient);

// A softmax's denominator, where kernels may keep it as largest + log(total), as FlashAttention
// does for its gradient. The probabilities of a row then share that sum's error.
Noisy through_logsumexp(const Noisy& total, const Noisy& largest);

// `result`, of an operation on whole numbers, without noise where they have none.
Noisy whole_result(const Noisy& result, const Noisy& a, const Noisy& b);
// a / b without noise where it is exact even through a reciprocal.
Noisy exact_if_a_shift(const Noisy& quotient, const Noisy& a, const Noisy& b);
// `result`, a function of x, without noise where x has none and the test holds for both values.
Noisy exact_where(const Noisy& result, const Noisy& x, bool (*test)(double x, double result));

// For a simulation. Each value is moved by its deviation, and loses its noise. The sign follows
// from the seed and the value, since equal values round alike.
Noisy perturbed(const Noisy& x, uint64_t seed);
// The same by a real rounding of each value that has noise.
Noisy really_rounded(const Noisy& x, const FloatFormat& format);

}  // namespace ulpgate
