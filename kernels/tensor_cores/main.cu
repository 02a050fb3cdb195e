// ulpgate-tensor-cores [DEVICE] runs a GPU's `mma` instruction beside its model. It exits with 1 if
// they differ, with 2 on bad usage, and with 3 if no GPU can run it.
#include <cuda_runtime.h>

#include <charconv>
#include <cstring>
#include <iostream>
#include <memory>

#include "tensor_cores/comparison.h"

namespace ulpgate::kernels::tensor_cores {
namespace {

using sdk::Type;

// A warp for each tile. In words, the fragments of all three types have one layout: four lanes
// share a line, and each has every fourth word of it.
__global__ void multiply(Type type, const uint32_t* a, const uint32_t* b, float* sums) {
  const int line = threadIdx.x / 4;
  const int place = threadIdx.x % 4;
  const uint32_t* upper = a + (blockIdx.x * tile_rows + line) * words_of_a_line + place;
  const uint32_t* lower = upper + 8 * words_of_a_line;
  const uint32_t* column = b + (blockIdx.x * tile_columns + line) * words_of_a_line + place;
  float* first = sums + (blockIdx.x * tile_rows + line) * tile_columns + 2 * place;
  float* second = first + 8 * tile_columns;
#define SUMS "+f"(first[0]), "+f"(first[1]), "+f"(second[0]), "+f"(second[1])
#if __CUDA_ARCH__ >= 800
#define MMA(shape, types)                                                            \
  asm volatile("mma.sync.aligned." shape ".row.col.f32." types                       \
               ".f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"          \
               : SUMS                                                                \
               : "r"(upper[k]), "r"(lower[k]), "r"(upper[k + 4]), "r"(lower[k + 4]), \
                 "r"(column[k]), "r"(column[k + 4]))
  for (int k = 0; k < words_of_a_line; k += 8) {
    if (type == Type::f16) MMA("m16n8k16", "f16.f16");
    if (type == Type::bf16) MMA("m16n8k16", "bf16.bf16");
    if (type == Type::f32) MMA("m16n8k8", "tf32.tf32");
  }
#elif __CUDA_ARCH__ >= 750
  for (int k = 0; k < words_of_a_line; k += 4) {
    asm volatile(
        "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5}, {%6}, "
        "{%0,%1,%2,%3};"
        : SUMS
        : "r"(upper[k]), "r"(lower[k]), "r"(column[k]));
  }
#endif
}

void check(cudaError_t error) {
  if (error != cudaSuccess) throw std::runtime_error(cudaGetErrorString(error));
}

template <class T>
auto uploaded(const std::vector<T>& values) {
  T* memory = nullptr;
  check(cudaMalloc(&memory, values.size() * sizeof(T)));
  std::unique_ptr<T, cudaError_t (*)(void*)> owner(memory, cudaFree);
  check(cudaMemcpy(memory, values.data(), values.size() * sizeof(T), cudaMemcpyHostToDevice));
  return owner;
}

std::vector<float> on_gpu(const Tiles& tiles) {
  const auto a = uploaded(tiles.a);
  const auto b = uploaded(tiles.b);
  const auto sums = uploaded(tiles.c);
  // clang-format off
  multiply<<<tile_count, 32>>>(tiles.type, a.get(), b.get(), sums.get());
  // clang-format on
  check(cudaGetLastError());
  std::vector<float> d(tiles.c.size());
  check(cudaMemcpy(d.data(), sums.get(), d.size() * sizeof(float), cudaMemcpyDeviceToHost));
  return d;
}

bool agrees(int device) {
  cudaDeviceProp properties;
  check(cudaGetDeviceProperties(&properties, device));
  check(cudaSetDevice(device));
  const int capability = properties.major * 10 + properties.minor;
  cudaFuncAttributes kernel;
  check(cudaFuncGetAttributes(&kernel, multiply));
  if (kernel.ptxVersion < (capability < 80 ? 75 : 80))
    throw std::runtime_error("this build has no matrix instructions for it");
  std::cout << properties.name << ", sm_" << capability << "\n";
  return compare_with_model(capability, on_gpu, std::cout);
}

}  // namespace
}  // namespace ulpgate::kernels::tensor_cores

int main(int argc, char** argv) {
  int device = 0;
  const char* const end = argc > 1 ? argv[1] + std::strlen(argv[1]) : nullptr;
  if (argc > 2 || (argc > 1 && std::from_chars(argv[1], end, device).ptr != end)) {
    std::cerr << "usage: ulpgate-tensor-cores [DEVICE]\n";
    return 2;
  }
  try {
    return ulpgate::kernels::tensor_cores::agrees(device) ? 0 : 1;
  } catch (const std::runtime_error& error) {
    std::cerr << "GPU " << device << " was not compared with the model: " << error.what() << "\n";
    return 3;
  }
}
