// Each of these has one fault, which cuda-host must name.
#include "check.cuh"

__device__ float sink;

__global__ void touch_static(int index, bool writes) {
  __shared__ float tile[64];
  if (writes) tile[index] += 1;
  sink = tile[index];
}

__global__ void touch_dynamic(int index) {
  extern __shared__ float values[];
  sink = values[index];
}

__global__ void read_unwritten() {
  __shared__ float largest;
  if (blockIdx.x == 0) largest = 0;
  EXPECT(fmaxf(largest, 1) == 1);
}

__global__ void overfill() {
  __shared__ float large[12000];
  sink = large[threadIdx.x];
}

__global__ void load_vector(const float* from) {
#ifdef __clang__
  const float4& four = *reinterpret_cast<const float4*>(from);
#else
  const float4 four = *reinterpret_cast<const float4*>(from);
#endif
  sink = four.w;
}

__global__ void __launch_bounds__(128) bounded() {}

__global__ void give_up() { __trap(); }

static float* allocated() {
  float* memory = nullptr;
  cudaMalloc(&memory, 256);
  return memory;
}

SCENARIO(past_static) { touch_static<<<1, 1>>>(64, false); }
SCENARIO(before_static) { touch_static<<<1, 1>>>(-1, true); }
SCENARIO(past_dynamic) { touch_dynamic<<<1, 1, 128>>>(32); }
SCENARIO(no_dynamic) { touch_dynamic<<<1, 1>>>(0); }
SCENARIO(unwritten) { read_unwritten<<<8, 1>>>(); }
SCENARIO(too_much_dynamic) { touch_dynamic<<<1, 1, 50000>>>(0); }
SCENARIO(too_much_together) { overfill<<<1, 1, 2000>>>(); }
SCENARIO(misaligned) { load_vector<<<1, 1>>>(allocated() + 2); }
SCENARIO(past_global) { load_vector<<<1, 1>>>(allocated() + 64); }
SCENARIO(beyond_bounds) { bounded<<<1, 256>>>(); }
SCENARIO(trapped) { give_up<<<1, 1>>>(); }
