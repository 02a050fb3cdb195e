// Elementwise functions and their gradients, in the forms that kernels use. docs/ops.md has the
// rules for special values.
#include "ops/elementwise.h"

namespace ulpgate {
namespace {

// Kernels also write it as e / (1 + e), which rounds and underflows once more.
Noisy sigmoid(const Noisy& x) { return prescaled(1 / (1 + exp(-x))); }

std::vector<Op> activation(const std::string& name, const Elementwise& value,
                           const Elementwise& slope,
                           InputSpec::Kind domain = InputSpec::Kind::real) {
  Op forward = elementwise_op(name, {"x"}, {}, value);
  forward.inputs.front().kind = domain;
  return {forward, unary_gradient_op(forward, slope)};
}

// Kernels either select or multiply, which differ at a NaN and for a dy that is not finite.
Noisy relu_slope(const Block& in) {
  const Noisy& x = in[0];
  const Noisy in_doubt = unspecified_if_flushed(x).error();
  const Noisy zero = unspecified_where(in[1], is_not_finite, x.constant(0));
  const Noisy step = where(
      x, [](double value) { return value > 0; }, x.constant(1), zero);
  return unspecified_where(x, is_nan, step + 0 * in_doubt);
}

const Op relu = keeping_integers(
    elementwise_op("relu", {"x"}, {}, [](const Block& in) { return rectified(in[0]); }));
const RegisterOps rectifier({relu, unary_gradient_op(relu, relu_slope)});

const RegisterOps logistic(activation(
    "sigmoid", [](const Block& in) { return sigmoid(in[0]); },
    [](const Block& in) {
      const Noisy y = in.context.intermediate(sigmoid(in[0]));
      return y * (1 - y);
    }));

const RegisterOps hyperbolic(activation(
    "tanh", [](const Block& in) { return tanh(in[0]); },
    [](const Block& in) { return 1 - squared(in.context.intermediate(tanh(in[0]))); }));

const RegisterOps exponential(activation(
    "exp", [](const Block& in) { return exp(in[0]); },
    [](const Block& in) { return in.context.intermediate(within_range(exp(in[0]))); }));

const RegisterOps logarithm(activation(
    "log", [](const Block& in) { return log(unspecified_if_flushed(in[0])); },
    [](const Block& in) { return 1 / unspecified_if_flushed(in[0]); }, InputSpec::Kind::positive));

// At an infinity the limit is a number and the formula gives NaN; kernels do either.
const RegisterOps silu(activation(
    "silu",
    [](const Block& in) {
      return unspecified_where(in[0], is_minus_infinity, in[0] * sigmoid(in[0]));
    },
    [](const Block& in) {
      const Noisy gate = sigmoid(in[0]);
      return unspecified_where(in[0], is_infinite, gate * (1 + in[0] * (1 - gate)));
    }));

}  // namespace
}  // namespace ulpgate
