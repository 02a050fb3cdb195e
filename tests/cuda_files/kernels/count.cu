// Counts the elements above a threshold: a vote in each warp, then atomics in two levels.
#include <cuda.h>
#include <device_launch_parameters.h>

__constant__ float c_threshold;

__device__ bool is_counted(const float* x, int i, int n) {
  if (i >= n) return false;  // bounds
  return !(x[i] <= c_threshold);
}

extern "C" __global__ void count_kernel(const float* x, float* total, int n) {
  __shared__ unsigned int block_total;
  if (threadIdx.x == 0) block_total = 0;
  __syncthreads();
  const unsigned votes =
      __ballot_sync(__activemask(), is_counted(x, blockIdx.x * blockDim.x + threadIdx.x, n));
  if (threadIdx.x % warpSize == 0) atomicAdd(&block_total, __popc(votes));
  __syncthreads();  // barrier
  if (threadIdx.x == 0) atomicAdd(total, __uint2float_rn(block_total));
}

void count_above(const float* x, float threshold, float* total, int n, cudaStream_t stream) {
  cudaMemcpyToSymbolAsync(c_threshold, &threshold, sizeof(float), 0, cudaMemcpyHostToDevice,
                          stream);
  cudaMemsetAsync(total, 0, sizeof(float), stream);
  count_kernel<<<(n + 255) / 256, 256, 0, stream>>>(x, total, n);
}
