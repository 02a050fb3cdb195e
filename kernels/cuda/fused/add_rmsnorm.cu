// A residual connection and the RMSNorm after it, with a block for each row.
#include "cuda/fused/dense.cuh"

namespace ulpgate::kernels::cuda {
namespace {

// The second pass adds again, for reading h back would round it to its type.
__global__ void add_and_normalize(RowShape shape, Floats x, Floats residual, Floats w, float eps,
                                  Floats y, Floats h) {
  for (int64_t row = blockIdx.x; row < shape.rows; row += gridDim.x) {
    const int64_t start = row * shape.length;
    const auto added = [&](int64_t i) { return x[start + i] + residual[start + i]; };
    const float squares =
        reduce_row(shape.length, Plus(), [&](int64_t i) { return added(i) * added(i); });
    const float factor = 1 / std::sqrt(squares / shape.length + eps);
    for (int64_t i = threadIdx.x; i < shape.length; i += blockDim.x) {
      const float value = added(i);
      y.set(start + i, value * factor * w[i]);
      h.set(start + i, value);
    }
  }
}

void add_rmsnorm(const Call& call) {
  const RowShape shape(call.input("x"));
  launch(add_and_normalize, blocks_for(shape.rows), threads_for(shape.length), shape,
         Floats(call.input("x")), Floats(call.input("residual")), Floats(call.input("w")),
         call.attributes().real("eps"), Floats(call.output("y")), Floats(call.output("h")));
}

}  // namespace

FusedOps add_rmsnorm_ops() {
  return {{.name = "add_rmsnorm",
           .kernel = add_rmsnorm,
           .inputs = {{"x", "*D"}, {"residual", "*D"}, {"w", "D"}},
           .outputs = {{"y", "*D"}, {"h", "*D"}},
           .attributes = {"eps"},
           .in_place = InPlace::yes}};
}

}  // namespace ulpgate::kernels::cuda
