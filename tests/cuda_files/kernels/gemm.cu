// Tiles in static shared memory. It includes nothing, as nvcc allows.
#define CEIL_DIV(a, b) (((a) + (b)-1) / (b))

namespace sgemm {

template <typename T, int TILE>
__global__ void __launch_bounds__(TILE* TILE)
    tiled(int M, int N, int K, const T* __restrict__ A, const T* __restrict__ B, T* C) {
  __shared__ T As[TILE][TILE], Bs[TILE][TILE + 1];
  const int tx = threadIdx.x, ty = threadIdx.y;
  const int row = blockIdx.y * TILE + ty, col = blockIdx.x * TILE + tx;
  T sum = 0;
  for (int k0 = 0; k0 < K; k0 += TILE) {
    As[ty][tx] = row < M && k0 + tx < K ? A[row * K + k0 + tx] : 0;
    Bs[ty][tx] = k0 + ty < K && col < N ? B[(k0 + ty) * N + col] : 0;
    __syncthreads();
#pragma unroll
    for (int k = 0; k < TILE; ++k) sum = fmaf(As[ty][k], Bs[k][tx], sum);
    __syncthreads();  // barrier
  }
  if (row >= M) return;  // bounds
  if (col < N) C[row * N + col] = sum;
}

}  // namespace sgemm

void gemm(const float* A, const float* B, float* C, int M, int N, int K, cudaStream_t stream) {
  constexpr int TILE = 16;
  // clang-format off
  sgemm::tiled<float, TILE>
      <<<dim3(CEIL_DIV(N, TILE), CEIL_DIV(M, TILE)),
         dim3(TILE, TILE), 0, stream>>>(
          M, N, K, A, B, C);
  // clang-format on
}
