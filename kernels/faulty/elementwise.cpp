#include <numbers>

#include "faulty/array.h"

namespace ulpgate::kernels::faulty {
namespace {

const Fault tanh_for_erf("tanh_for_erf"), short_constant("short_constant"),
    clipped_tails("clipped_tails"), half_gradient("half_gradient");

Real sigmoid(Real x) { return divide(1, 1 + exp(-x)); }

// A function's value and slope.
using Curve = std::pair<Real, Real>;

Curve gelu(Real x, bool approximate) {
  const Real root_half = std::numbers::sqrt2 / 2;
  const Real scale = short_constant ? 0.7979 : std::sqrt(2 / std::numbers::pi);
  const Real cubic = 0.044715;
  Real step = std::erf((x * root_half).value);
  Real slope = scale * exp(-0.5 * x * x);
  if (approximate || tanh_for_erf) {
    step = std::tanh((scale * (x + cubic * x * x * x)).value);
    slope = (1 - step * step) * scale * (1 + 3 * cubic * x * x);
  }
  if (clipped_tails && std::abs(x.value) > 4) step = std::copysign(1, x.value);
  return {0.5 * x * (1 + step), 0.5 * (1 + step) + (half_gradient ? 0 : 0.5 * x * slope)};
}

Curve activation(const std::string& op, Real x, bool approximate) {
  if (op == "gelu") return gelu(x, approximate);
  if (op == "relu") return {largest({x, 0}), x > 0 ? 1 : 0};
  if (op == "exp") return {exp(x), exp(x)};
  if (op == "log") return {std::log(x.value), divide(1, x)};
  if (op == "tanh") {
    const Real y = std::tanh(x.value);
    return {y, 1 - y * y};
  }
  const Real s = sigmoid(x);
  return op == "sigmoid" ? Curve(s, s * (1 - s)) : Curve(x * s, s * (1 + x * (1 - s)));
}

void unary(Work& work) {
  const std::string op = work.call.op().substr(0, work.call.op().find("_grad"));
  const bool approximate = work.call.attributes().text_or("approximate", "") == "tanh";
  const Array& x = work["x"];
  const Array* dy = work.has("dy") ? &work["dy"] : nullptr;
  Array& result = work[dy != nullptr ? "dx" : "y"];
  for (int64_t i = 0; i < x.count(); ++i) {
    const auto [value, slope] = activation(op, x[i], approximate);
    result[i] = dy != nullptr ? (*dy)[i] * slope : value;
  }
}

void binary(Work& work) {
  const bool adds = work.call.op() == "add";
  const Array& a = work["a"];
  const Array& b = work["b"];
  Array& y = work["y"];
  for (int64_t i = 0; i < y.count(); ++i) {
    y[i] = adds ? a.at(i, y.shape) + b.at(i, y.shape) : a.at(i, y.shape) * b.at(i, y.shape);
  }
}

void binary_gradient(Work& work) {
  const Array& dy = work["dy"];
  for (const auto& [gradient, other] : {std::pair("da", "b"), std::pair("db", "a")}) {
    Array terms = dy;
    for (int64_t i = 0; i < dy.count() && work.call.op() == "mul_grad"; ++i)
      terms[i] = dy[i] * work[other].at(i, dy.shape);
    sum_broadcast(terms, work[gradient]);
  }
}

void gelu_second_gradient(Work& work) {
  const bool approximate = work.call.attributes().text("approximate") == "tanh";
  const Real scale = std::sqrt(2 / std::numbers::pi);
  const Real cubic = 0.044715;
  for (int64_t i = 0; i < work["x"].count(); ++i) {
    const Real x = work["x"][i];
    const Real step = std::tanh((scale * (x + cubic * x * x * x)).value);
    const Real rate = scale * (1 + 3 * cubic * x * x);
    const Real curvature =
        approximate ? (1 - step * step) * (rate + x * (3 * cubic * scale * x - step * rate * rate))
                    : scale * exp(-0.5 * x * x) * (1 - 0.5 * x * x);
    work["dx"][i] = work["dy"][i] * curvature * (work.has("ddx") ? work["ddx"][i] : 1);
  }
}

const Register second_gradient({"gelu_grad_grad"}, gelu_second_gradient);
const Register binary_gradients({"add_grad", "mul_grad"}, binary_gradient);
const Register activations({"exp", "gelu", "log", "relu", "sigmoid", "silu", "tanh", "exp_grad",
                            "gelu_grad", "log_grad", "relu_grad", "sigmoid_grad", "silu_grad",
                            "tanh_grad"},
                           unary);
const Register binaries({"add", "mul"}, binary);

}  // namespace
}  // namespace ulpgate::kernels::faulty
