// A mixture of experts: the router's weights, and each token's product with its expert.
#include "cuda/fused/dense.cuh"

namespace ulpgate::kernels::cuda {
namespace {

// A softmax over the k largest logits of each row, and any that tie with the last of them.
__global__ void route_rows(RowShape shape, Floats logits, int64_t k, Floats y) {
  for (int64_t row = blockIdx.x; row < shape.rows; row += gridDim.x) {
    const int64_t start = row * shape.length;
    const float largest =
        reduce_row(shape.length, Larger(), [&](int64_t i) { return logits[start + i]; });
    // There are few experts, so each counts those above it, and nothing is sorted.
    const auto weight = [&](int64_t i) {
      const float own = logits[start + i];
      int64_t above = 0;
      for (int64_t j = 0; j < shape.length; ++j) above += logits[start + j] > own ? 1 : 0;
      return above < k ? std::exp(own - largest) : 0.F;
    };
    const float total = reduce_row(shape.length, Plus(), weight);
    for (int64_t i = threadIdx.x; i < shape.length; i += blockDim.x) {
      y.set(start + i, weight(i) / total);
    }
  }
}

void topk_routing(const Call& call) {
  const RowShape shape(call.input("logits"));
  launch(route_rows, blocks_for(shape.rows), threads_for(shape.length), shape,
         Floats(call.input("logits")), call.attributes().integer("k"), Floats(call.output()));
}

void require_valid_k(const Call& call) {
  const int64_t k = call.attributes().integer("k");
  if (k < 1 || k > call.input("logits").shape().back())
    throw sdk::Unsupported("only a k from 1 to the number of experts");
}

// A block takes a token and a tile of columns, and shares the token's values a tile at a time.
__global__ void multiply_by_experts(RowShape shape, int64_t columns, Floats x, Floats w,
                                    Indices experts, Floats y) {
  __shared__ std::array<float, block_size> tile;
  const int64_t tiles = divide_up(columns, blockDim.x);
  for (int64_t piece = blockIdx.x; piece < shape.rows * tiles; piece += gridDim.x) {
    const int64_t token = piece / tiles;
    const int64_t column = piece % tiles * blockDim.x + threadIdx.x;
    const int64_t weights = experts[token] * shape.length * columns + column;
    float total = 0;
    for (int64_t begin = 0; begin < shape.length; begin += blockDim.x) {
      const int64_t size = std::min<int64_t>(blockDim.x, shape.length - begin);
      if (threadIdx.x < size) tile[threadIdx.x] = x[token * shape.length + begin + threadIdx.x];
      __syncthreads();
      for (int64_t i = 0; i < size && column < columns; ++i) {
        total += tile[i] * w[weights + (begin + i) * columns];
      }
      __syncthreads();
    }
    if (column < columns) y.set(token * columns + column, total);
  }
}

void expert_matmul(const Call& call) {
  const RowShape shape(call.input("x"));
  const sdk::TensorView w = call.input("w");
  const int64_t columns = w.shape()[2];
  const unsigned threads = threads_for(columns);
  launch(multiply_by_experts, blocks_for(shape.rows * divide_up(columns, threads)), threads, shape,
         columns, Floats(call.input("x")), Floats(w), Indices(call.input("experts"), w.shape()[0]),
         Floats(call.output()));
}

}  // namespace

FusedOps expert_ops() {
  return {{.name = "topk_routing",
           .kernel = topk_routing,
           .inputs = {{"logits", "*E"}},
           .outputs = {{"y", "*E"}},
           .attributes = {"k"},
           .require_limits = require_valid_k},
          {.name = "expert_matmul",
           .kernel = expert_matmul,
           .inputs = {{"x", "TK"}, {"w", "EKN"}, {"experts", "T", {Type::i32}}},
           .outputs = {{"y", "TN"}}}};
}

}  // namespace ulpgate::kernels::cuda
