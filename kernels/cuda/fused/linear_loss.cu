// The last linear layer and its cross-entropy, without storing the logits.
#include "cuda/fused/dense.cuh"

namespace ulpgate::kernels::cuda {
namespace {

// A block takes a token. Each thread keeps an online log-sum-exp of its own share of the classes.
__global__ void loss_of_rows(RowShape shape, int64_t classes, Floats x, Floats w, Indices labels,
                             Floats y) {
  for (int64_t row = blockIdx.x; row < shape.rows; row += gridDim.x) {
    const auto logit = [&](int64_t i) {
      return dot(x, row * shape.length, w, i * shape.length, shape.length);
    };
    float own_largest = -INFINITY;
    float own_total = 0;
    for (int64_t i = threadIdx.x; i < classes; i += blockDim.x) {
      const float value = logit(i);
      const float raised = Larger()(own_largest, value);
      own_total = own_total * relative_exp(own_largest, raised) + relative_exp(value, raised);
      own_largest = raised;
    }
    const float largest = reduce_block(own_largest, Larger(), true);
    const float total = reduce_block(own_total * relative_exp(own_largest, largest), Plus(), true);
    if (threadIdx.x == 0) y.set(row, largest + std::log(total) - logit(labels[row]));
  }
}

void linear_cross_entropy(const Call& call) {
  const RowShape shape(call.input("x"));
  const int64_t classes = call.input("w").shape()[0];
  launch(loss_of_rows, blocks_for(shape.rows), threads_for(classes), shape, classes,
         Floats(call.input("x")), Floats(call.input("w")), Indices(call.input("labels"), classes),
         Floats(call.output()));
}

}  // namespace

FusedOps linear_loss_ops() {
  return {{.name = "linear_cross_entropy",
           .kernel = linear_cross_entropy,
           .inputs = {{"x", "TK"}, {"w", "VK"}, {"labels", "T", {Type::i32}}},
           .outputs = {{"y", "T"}}}};
}

}  // namespace ulpgate::kernels::cuda
