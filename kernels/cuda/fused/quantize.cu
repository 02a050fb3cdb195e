// Dynamic quantisation to one byte: a block finds the scale of a row, then applies it.
#include "cuda/fused/dense.cuh"

namespace ulpgate::kernels::cuda {
namespace {

__global__ void quantize_rows(RowShape shape, Floats x, float eps, sdk::TypeInfo type, uint8_t* q,
                              float* scales) {
  for (int64_t row = blockIdx.x; row < shape.rows; row += gridDim.x) {
    const int64_t start = row * shape.length;
    const float largest =
        reduce_row(shape.length, Larger(), [&](int64_t i) { return std::abs(x[start + i]); });
    const float scale = Larger()(largest, eps) / static_cast<float>(type.largest);
    if (threadIdx.x == 0) scales[row] = scale;
    for (int64_t i = threadIdx.x; i < shape.length; i += blockDim.x) {
      q[start + i] = sdk::encode(type, x[start + i] / scale);
    }
  }
}

void quantize_tokens(const Call& call) {
  const RowShape shape(call.input("x"));
  const sdk::TensorView q = call.output("q");
  launch(quantize_rows, blocks_for(shape.rows), threads_for(shape.length), shape,
         Floats(call.input("x")), call.attributes().real("eps"), info_of(q.type()),
         q.data<uint8_t>(), call.output("scale").data<float>());
}

FusedOp quantizing_op(const std::string& name, Type type) {
  return {.name = name,
          .kernel = quantize_tokens,
          .inputs = {{"x", "*D"}},
          .outputs = {{"q", "*D", {type}}, {"scale", "*1", {Type::f32}}},
          .attributes = {"eps"}};
}

}  // namespace

FusedOps quantizing_ops() {
  return {quantizing_op("quantize_int8", Type::i8), quantizing_op("quantize_fp8", Type::f8e4m3)};
}

}  // namespace ulpgate::kernels::cuda
