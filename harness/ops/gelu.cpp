#include <numbers>

#include "ops/op.h"

namespace ulpgate {
namespace {

constexpr long double root_half = std::numbers::sqrt2_v<long double> / 2;
constexpr long double root_two_over_pi = 2 * root_half * std::numbers::inv_sqrtpi_v<long double>;
constexpr long double cubic = 0.044715L;

// In the cancelling form that kernels use, so that the negative tail's error is absolute.
Noisy gelu(const std::vector<Noisy>& operands, const Attributes& attributes) {
  const Noisy& x = operands[0];
  const Noisy step = attributes.text("approximate") == "tanh"
                         ? tanh(root_two_over_pi * (x + cubic * (x * x * x)))
                         : erf(root_half * x);
  // At -inf the limit is 0 and the formula gives NaN; kernels do either.
  return where(
      x, [](double value) { return value == -INFINITY; }, x.constant(0).open(),
      (0.5L * x) * (1 + step));
}

const RegisterOp forward(elementwise_op("gelu", {"x"},
                                        {word_attribute("approximate", {"none", "tanh"})}, gelu));

}  // namespace
}  // namespace ulpgate
