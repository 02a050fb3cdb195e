// Running sums along the last axis: a block scans a row, a tile at a time.
#include "cuda/fused/dense.cuh"

namespace ulpgate::kernels::cuda {
namespace {

// Gives `carry` plus the values up to this thread's own, and adds the whole block's to `carry`.
__device__ float scan_block(float value, float& carry) {
  __shared__ std::array<float, block_size / 32> of_warps;
  const int lane = threadIdx.x % warpSize;
  for (int distance = 1; distance < warpSize; distance *= 2) {
    const float earlier = __shfl_up_sync(~0U, value, distance);
    if (lane >= distance) value += earlier;
  }
  if (lane == warpSize - 1) of_warps[threadIdx.x / warpSize] = value;
  __syncthreads();
  for (unsigned warp = 0; warp < blockDim.x / warpSize; ++warp) {
    if (warp == threadIdx.x / warpSize) value += carry;
    carry += of_warps[warp];
  }
  __syncthreads();
  return value;
}

__global__ void scan_rows(RowShape shape, Floats x, Floats y) {
  for (int64_t row = blockIdx.x; row < shape.rows; row += gridDim.x) {
    const int64_t start = row * shape.length;
    float carry = 0;
    for (int64_t begin = 0; begin < shape.length; begin += blockDim.x) {
      const int64_t i = begin + threadIdx.x;
      // Threads past the end still take part in the shuffles and barriers.
      const float total = scan_block(i < shape.length ? x[start + i] : 0, carry);
      if (i < shape.length) y.set(start + i, total);
    }
  }
}

void prefix_sum(const Call& call) {
  const RowShape shape(call.input("x"));
  launch(scan_rows, blocks_for(shape.rows), threads_for(shape.length), shape,
         Floats(call.input("x")), Floats(call.output()));
}

}  // namespace

FusedOps scan_ops() {
  return {{.name = "prefix_sum",
           .kernel = prefix_sum,
           .inputs = {{"x", "*D"}},
           .outputs = {{"y", "*D"}},
           .in_place = InPlace::yes}};
}

}  // namespace ulpgate::kernels::cuda
