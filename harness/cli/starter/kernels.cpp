// Your kernels, as an ulpgate back end. `ulpgate list --ops` shows the ops that you can add.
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

ULPGATE_PLUGIN("mine", backend) {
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
