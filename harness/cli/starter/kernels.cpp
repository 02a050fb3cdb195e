// Your kernels, as an ulpgate back end. `ulpgate list --ops` shows the built-in ops.
// Any other op needs a formula in its case, as in cases/add_rmsnorm.json.
#include <algorithm>
#include <cmath>
#include <ulpgate/plugin.hpp>

using namespace ulpgate::sdk;

static void softmax_row(const float* x, float* y, int64_t length) {
  const float largest = *std::max_element(x, x + length);
  float sum = 0;
  for (int64_t i = 0; i < length; ++i) sum += y[i] = std::exp(x[i] - largest);
  for (int64_t i = 0; i < length; ++i) y[i] /= sum;
}

static void add_rmsnorm(const Call& call) {
  const float* x = call.input("x").data<float>();
  const float* residual = call.input("residual").data<float>();
  const float* w = call.input("w").data<float>();
  float* y = call.output("y").data<float>();
  float* h = call.output("h").data<float>();
  const auto eps = static_cast<float>(call.attributes().real("eps"));
  const int64_t length = call.input("w").count();
  for (int64_t row = 0; row < call.input("x").count(); row += length) {
    float squares = 0;
    for (int64_t i = row; i < row + length; ++i) {
      h[i] = x[i] + residual[i];
      squares += h[i] * h[i];
    }
    const float factor = 1 / std::sqrt(squares / length + eps);
    for (int64_t i = 0; i < length; ++i) y[row + i] = h[row + i] * factor * w[i];
  }
}

ULPGATE_PLUGIN("mine", backend) {
  backend.kernel("add_rmsnorm", {Type::f32}, add_rmsnorm);
  backend.kernel("softmax", {Type::f32}, [](const Call& call) {
    const TensorView x = call.input("x");
    const int64_t axis = call.attributes().integer("axis");
    if (axis != -1 && axis != x.rank() - 1) throw Unsupported("only the last axis");
    const int64_t length = x.shape().back();
    for (int64_t row = 0; row < x.count(); row += length) {
      softmax_row(x.data<float>() + row, call.output().data<float>() + row, length);
    }
  });
}
