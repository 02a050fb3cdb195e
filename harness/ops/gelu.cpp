// GELU and its first two derivatives, in the cancelling form that kernels use, so that the
// negative tail's error is absolute. Where the formula gives NaN at an infinity and the limit is a
// number, kernels do either.
#include <numbers>

#include "ops/elementwise.h"

namespace ulpgate {
namespace {

constexpr long double root_half = std::numbers::sqrt2_v<long double> / 2;
constexpr long double root_two_over_pi = 2 * root_half * std::numbers::inv_sqrtpi_v<long double>;
constexpr long double cubic = 0.044715L;

bool is_approximate(const Block& in) { return in.attributes.text("approximate") == "tanh"; }

// From -1 to 1.
Noisy step(const Block& in) {
  const Noisy& x = in[0];
  return is_approximate(in) ? tanh(root_two_over_pi * (x + cubic * (x * x * x)))
                            : erf(root_half * x);
}

// The derivative of tanh's argument.
Noisy rate(const Noisy& x) { return root_two_over_pi * (1 + 3 * cubic * within_range(squared(x))); }

Noisy step_slope(const Block& in) {
  const Noisy& x = in[0];
  return is_approximate(in) ? (1 - squared(step(in))) * rate(x)
                            : root_two_over_pi * exp(-squared(root_half * x));
}

Noisy value(const Block& in) {
  return unspecified_where(in[0], is_minus_infinity, (0.5L * in[0]) * (1 + step(in)));
}

Noisy slope(const Block& in) {
  return unspecified_where(in[0], is_infinite, 0.5L * (1 + step(in) + in[0] * step_slope(in)));
}

Noisy curvature(const Block& in) {
  const Noisy& x = in[0];
  // The step's second derivative over its first, halved.
  const Noisy bend = is_approximate(in)
                         ? 3 * cubic * root_two_over_pi * x / rate(x) - step(in) * rate(x)
                         : -0.5L * x;
  return unspecified_where(x, is_infinite, step_slope(in) * (1 + within_range(x * bend)));
}

const Op gelu =
    elementwise_op("gelu", {"x"}, {word_attribute("approximate", {"none", "tanh"})}, value);

// gelu_grad's gradient by x, times ddx where that is given.
Op second_gradient() {
  Op op =
      gradient_op(gelu, {"x"}, scaled_function_reference({"x", "dy", "ddx"}, [](const Block& in) {
                    const Noisy dx = in[1] * curvature(in);
                    return in.operands.size() > 2 ? in[2] * dx : dx;
                  }));
  op.name = "gelu_grad_grad";
  op.inputs.push_back({"ddx", true});
  op.shape_rule = [first = op.shape_rule](Problem& problem) {
    if (problem.has("ddx")) problem.require_shape("ddx", problem.shape("x"));
    return first(problem);
  };
  return op;
}

const RegisterOps gelu_ops({gelu, unary_gradient_op(gelu, slope), second_gradient()});

}  // namespace
}  // namespace ulpgate
