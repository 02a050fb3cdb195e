// Eight halves a load, worked on in pairs. A row's length is a multiple of eight.
#include <cuda_fp16.h>

#include "reduce.cuh"

union Pack {
  uint4 bits;
  half2 pairs[4];
};

__global__ void rms_norm_f16x8(const half* x, const half* weight, half* y, int n, float eps) {
  __shared__ float s_squares[2];
  const int i = threadIdx.x * 8;
  x += blockIdx.x * n;
  y += blockIdx.x * n;

  Pack in = {};
  if (i < n) in.bits = *reinterpret_cast<const uint4*>(x + i);
  float squares = 0.0f;
  for (const half2 pair : in.pairs) {
    const float2 v = __half22float2(pair);
    squares += v.x * v.x + v.y * v.y;
  }
  squares = warpReduceSum(squares);
  if (threadIdx.x % 32 == 0) s_squares[threadIdx.x / 32] = squares;
  __syncthreads();  // barrier
  const float scale = rsqrtf((s_squares[0] + s_squares[1]) / n + eps);

  if (i >= n) return;  // bounds
  half2 out[4] __align__(16);
  for (int j = 0; j < 4; ++j) {
    const half2 normalized =
        __floats2half2_rn(__low2float(in.pairs[j]) * scale, __high2float(in.pairs[j]) * scale);
    out[j] = __hmul2(normalized, __ldg(reinterpret_cast<const half2*>(weight + i) + j));
  }
  *reinterpret_cast<float4*>(y + i) = *reinterpret_cast<float4*>(out);
}

void rms_norm(const half* x, const half* weight, half* y, int rows, int n, float eps,
              cudaStream_t stream) {
  rms_norm_f16x8<<<rows, 64, 0, stream>>>(x, weight, y, n, eps);
}
