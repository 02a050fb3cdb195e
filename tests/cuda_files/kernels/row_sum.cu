// Shuffles within each warp, and shared memory between them.
#include "reduce.cuh"

template <typename T>
__device__ __forceinline__ T blockReduceSum(T value) {
  static __shared__ T partial[32];
  const int lane = threadIdx.x & 31, warp = threadIdx.x >> 5;
  value = warpReduceSum(value);
  if (lane == 0) partial[warp] = value;
  __syncthreads();  // barrier
  return warpReduceSum(lane < blockDim.x / 32 ? partial[lane] : T(0));
}

template <typename T>
__global__ void rowSum(const T* in, T* out, int n) {
  T sum = 0;
  for (int start = 0; start < n; start += blockDim.x) {
    const int i = start + threadIdx.x;
    if (i >= n) break;  // bounds
    sum += in[blockIdx.x * n + i];
  }
  sum = blockReduceSum(sum);
  if (threadIdx.x == 0) out[blockIdx.x] = sum;
}

#define LAUNCH(kernel, blocks, ...) kernel<<<(blocks), 128, 0, stream>>>(__VA_ARGS__)

void row_sum(const float* in, float* out, int rows, int n, cudaStream_t stream) {
  LAUNCH(rowSum, rows, in, out, n);
}
