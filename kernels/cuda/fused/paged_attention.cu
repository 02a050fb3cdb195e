// Attention for one new token of each sequence, whose keys and values lie in pages of a cache.
//
// A block takes one head of one sequence, and walks its keys a tile at a time. In each tile a
// thread first scores one key, and then sums one channel of the values. The softmax is online: when
// a tile raises the largest score, the sums so far are scaled down to match.
#include "cuda/fused/dense.cuh"

namespace ulpgate::kernels::cuda {
namespace {

struct Cache {
  // Of a key in `keys`, and of its value in `values`.
  __device__ int64_t start(int64_t sequence, int64_t position, int64_t head) const {
    const int64_t page = table[sequence * table_length + position / page_size];
    return ((page * page_size + position % page_size) * heads + head) * head_size;
  }

  Floats keys;
  Floats values;
  Indices table;
  int64_t table_length;
  int64_t page_size;
  int64_t heads;
  int64_t head_size;
};

__global__ void attend(int64_t sequences, int64_t heads, Floats q, Cache cache,
                       const int32_t* lengths, Floats y) {
  __shared__ std::array<float, block_size> weights;
  __shared__ std::array<int64_t, block_size> starts;
  const float scale = 1 / std::sqrt(static_cast<float>(cache.head_size));
  const bool has_channel = threadIdx.x < cache.head_size;
  for (int64_t row = blockIdx.x; row < sequences * heads; row += gridDim.x) {
    const int64_t sequence = row / heads;
    const int64_t cache_head = row % heads / (heads / cache.heads);
    const int64_t length =
        std::min<int64_t>(lengths[sequence], cache.table_length * cache.page_size);
    float largest = -INFINITY;
    float total = 0;
    float channel = 0;
    for (int64_t begin = 0; begin < length; begin += blockDim.x) {
      const int64_t size = std::min<int64_t>(blockDim.x, length - begin);
      float score = -INFINITY;
      if (threadIdx.x < size) {
        starts[threadIdx.x] = cache.start(sequence, begin + threadIdx.x, cache_head);
        score =
            scale * dot(q, row * cache.head_size, cache.keys, starts[threadIdx.x], cache.head_size);
      }
      const float raised = Larger()(largest, reduce_block(score, Larger(), true));
      const float shrink = relative_exp(largest, raised);
      largest = raised;
      weights[threadIdx.x] = relative_exp(score, largest);
      // The barriers of this reduction also publish the weights.
      total = total * shrink + reduce_block(weights[threadIdx.x], Plus(), true);
      channel *= shrink;
      for (int64_t i = 0; i < size && has_channel; ++i) {
        channel += weights[i] * cache.values[starts[i] + threadIdx.x];
      }
      __syncthreads();
    }
    if (has_channel) y.set(row * cache.head_size + threadIdx.x, channel / total);
  }
}

void paged_attention(const Call& call) {
  const sdk::TensorView q = call.input("q");
  const sdk::TensorView table = call.input("block_table");
  const Sizes shape = call.input("k_cache").shape();
  const Cache cache = {.keys = Floats(call.input("k_cache")),
                       .values = Floats(call.input("v_cache")),
                       .table = Indices(table, shape[0]),
                       .table_length = table.shape()[1],
                       .page_size = shape[1],
                       .heads = shape[2],
                       .head_size = shape[3]};
  launch(attend, blocks_for(RowShape(q).rows), threads_for(cache.head_size), q.shape()[0],
         q.shape()[1], Floats(q), cache, call.input("seq_lens").data<int32_t>(),
         Floats(call.output()));
}

void require_heads(const Call& call) {
  const Sizes q = call.input("q").shape();
  const int64_t cache_heads = call.input("k_cache").shape()[2];
  if (cache_heads == 0 || q[1] % cache_heads != 0)
    throw sdk::Unsupported("only a multiple of the cache's heads in q");
  if (q[2] > block_size)
    throw sdk::Unsupported("only a head size up to " + std::to_string(block_size));
}

}  // namespace

FusedOps paged_attention_ops() {
  return {{.name = "paged_attention",
           .kernel = paged_attention,
           .inputs = {{"q", "BHD"},
                      {"k_cache", "PSGD"},
                      {"v_cache", "PSGD"},
                      {"block_table", "BL", {Type::i32}},
                      {"seq_lens", "B", {Type::i32}}},
           .outputs = {{"y", "BHD"}},
           .require_limits = require_heads}};
}

}  // namespace ulpgate::kernels::cuda
