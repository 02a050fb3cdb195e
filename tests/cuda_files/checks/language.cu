// The forms that launches and shared memory take in the wild.
#include <cstring>
#include <vector>

#include "check.cuh"

#if !defined(__CUDACC__) || (defined(ULPGATE_CUDA_HOST) && __CUDA_ARCH__ < 800)
#error "guarded code would be left out"
#endif

__device__ int total;

static int taken_total() {
  int value = 0;
  const int zero = 0;
  cudaMemcpyFromSymbol(&value, total, sizeof value);
  cudaMemcpyToSymbol(total, &zero, sizeof zero);
  return value;
}

struct Pair {
  int a, b;
};

__global__ void add(int amount = 1000);
__global__ void add(int amount) { atomicAdd(&total, amount); }
__global__ void add(Pair pair, const float* absent) { atomicAdd(&total, absent ? 0 : pair.b); }
__global__ void count_down(int n) {
  while (n-- > 0) atomicAdd(&total, 1);
}

namespace outer::inner {
template <int N, class T = float, class... More>
__global__ static void sizes(T, More... more) {
  atomicAdd(&total, N * int(sizeof(T) + sizeof...(more)));
}
}  // namespace outer::inner

template <class Function>
__global__ void apply(Function function) {
  function();
}

template <class T>
struct Box {
  static int one() { return 1; }
};

template <class T>
int operator<<(Box<T>, int shift) {
  return shift;
}

template <class T>
int one(int) {
  return 1;
}

static int launches_too() {
  add<<<1, 1>>>(100);
  return 7;
}

// clang-format off
SCENARIO(launches) {
  // add<<<1, 1>>>(1) in a comment
  REQUIRE(std::strlen("k<<<1, 1>>>(\") __shared__") == 25 && '"' + 1'0 == 44);
  REQUIRE(std::strlen(R"x(k<<<1>>>()" }
)x") == 14);
  REQUIRE(operator<<<int>(Box<int>(), 3) == 3);

  add<<<2, 3>>>();
  REQUIRE(taken_total() == 6000);
  add << <1, dim3(2, 2), 0 >> > ({1, 2}, NULL);
  REQUIRE(taken_total() == 8);
  ::outer::inner::sizes<(2 > 1) + (1 << 1)><<<1, 1>>>(1.0, 'a', 'b');
  REQUIRE(taken_total() == 30);
  count_down<<<one<Box<Box<int>>>(0), 8 >> 1, 0, 0>>>(Box<Box<Box<int>>>::one() + 2);
  REQUIRE(taken_total() == 12);

  int calls = 0;
  add<<<++calls, 4>>>(launches_too());
  REQUIRE(calls == 1 && taken_total() == 128);

  struct { void (*kernels[2])(int); } table = {{add, count_down}}, *pointer = &table;
  if (calls) (*table.kernels[0])<<<1, 1>>>(5); else add<<<1, 1>>>(0);
  pointer->kernels[calls++]<<<1, 2>>>(3);
  REQUIRE(calls == 2 && taken_total() == 11);

  apply<<<1, 3>>>([=] __device__() { atomicAdd(&total, calls); });
  REQUIRE(taken_total() == 6);
}
// clang-format on

__shared__ int at_file_scope[64];

template <class T>
__device__ __noinline__ T* dynamic_as() {
  extern __shared__ __align__(sizeof(T) > 0 ? 16 : 8) unsigned char bytes[];
  return reinterpret_cast<T*>(bytes);
}

template <class A, int N>
struct Storage {
  A values[N];
};

template <int N>
__global__ void __launch_bounds__(64, 2) declare() {
  __shared__ int grid[N][N + 1], scalar, *pointer;
  volatile __shared__ float flags[N];
  __shared__ Storage<short, N << 1> nested;
  alignas(128) __shared__ char aligned[3];
  __shared__ double also_aligned[1] __attribute__((aligned(64)));
  __shared__ union {
    float real;
    unsigned bits;
  } punned;
  extern __shared__ int words[];
  extern __shared__ float4 quads[];
  static_assert(sizeof grid == N * (N + 1) * 4 && sizeof nested == 4 * N);
  EXPECT(size_t(aligned) % 128 == 0 && size_t(also_aligned) % 64 == 0);
  EXPECT((void*)&words == quads && dynamic_as<int>() == words);

  const int t = threadIdx.x;
  grid[t / N][t % N] = words[t] = at_file_scope[t] = t + blockIdx.x;
  if (t == 63) {
    scalar = 9;
    pointer = &scalar;
    flags[1] = 2;
    flags[1] = flags[1] + 1;
    nested.values[3] = 4;
    punned.real = 1;
  }
  __syncthreads();
  const auto last = [&] { return words[63]; };
  const int expected = 63 + blockIdx.x;
  EXPECT(grid[N - 1][N - 1] == expected && last() == expected && at_file_scope[63] == expected);
  EXPECT(*pointer == 9 && flags[1] == 3 && nested.values[3] == 4 && punned.bits == 0x3f800000);
}

SCENARIO(shared_declarations) { declare<8><<<3, 64, 64 * sizeof(int)>>>(); }

template <class T>
__global__ void fill_shared(int count) {
  extern __shared__ char raw[];
  for (int i = 0; i < count; ++i) reinterpret_cast<T*>(raw)[i] = 0;
}

template __global__ void fill_shared<int>(int);

SCENARIO(shared_limits) {
  fill_shared<int><<<1, 1, 49152>>>(12288);
  REQUIRE(cudaGetLastError() == cudaSuccess);
  const auto attribute = cudaFuncAttributeMaxDynamicSharedMemorySize;
  REQUIRE(cudaFuncSetAttribute((const void*)fill_shared<char>, attribute, 65536) == cudaSuccess);
  fill_shared<char><<<1, 1, 65536>>>(65536);
  REQUIRE(cudaGetLastError() == cudaSuccess);
  fill_shared<int><<<1, 1, 49153>>>(0);
  REQUIRE(cudaPeekAtLastError() == cudaErrorInvalidValue);
  REQUIRE(std::string(cudaGetErrorName(cudaGetLastError())) == "cudaErrorInvalidValue");
  REQUIRE(cudaFuncSetAttribute(fill_shared<char>, attribute, 1 << 20) == cudaGetLastError());
}

__global__ void pun_registers(int offset) {
  short local[8] = {};
  *reinterpret_cast<int*>(local + offset) = 0x20001;
  EXPECT(local[1] == 1 && local[2] == 2);
}

// A GPU needs a constant offset for this, and that would fold the check away here.
SCENARIO(punned_locals) {
#ifdef ULPGATE_CUDA_HOST
  pun_registers<<<1, 1>>>(1);
#endif
}

__constant__ float weights[3];

__global__ void weigh(float* values) { values[threadIdx.x] *= weights[threadIdx.x]; }

SCENARIO(host_calls) {
  std::vector<float> values = {1, 2, 3};
  const size_t bytes = 3 * sizeof(float);
  float* on_device = nullptr;
  cudaStream_t stream;
  cudaEvent_t done;
  cudaStreamCreate(&stream);
  cudaEventCreate(&done);
  cudaMalloc(&on_device, bytes);
  cudaMemcpyToSymbol(weights, values.data(), bytes);
  cudaMemcpyAsync(on_device, values.data(), bytes, cudaMemcpyHostToDevice, stream);
  weigh<<<1, 3, 0, stream>>>(on_device);
  cudaEventRecord(done, stream);
  cudaEventSynchronize(done);
  cudaMemcpy(values.data(), on_device, bytes, cudaMemcpyDeviceToHost);
  REQUIRE(values == std::vector<float>{1, 4, 9});
  REQUIRE(cudaFree(on_device) + cudaEventDestroy(done) + cudaStreamDestroy(stream) == 0);

  cudaDeviceProp properties;
  int processors = 0;
  cudaGetDeviceProperties(&properties, 0);
  cudaDeviceGetAttribute(&processors, cudaDevAttrMultiProcessorCount, 0);
  REQUIRE(processors > 0 && processors == properties.multiProcessorCount);
  REQUIRE(cudaMemcpyToSymbol(weights, values.data(), bytes, 4) == cudaErrorInvalidValue);
  cudaGetLastError();
}
