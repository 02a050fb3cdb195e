// cuda-host's launcher against what CUDA documents.
#include <array>
#include <cmath>
#include <ulpgate/cuda_host/runtime.hpp>

#include "common/catch.h"

namespace ulpgate::sdk::cuda_host {
namespace {

TEST_CASE("every thread of a three-dimensional grid runs once") {
  std::vector<int> visits(3 * 4 * 2 * 5 * 7 * 2);
  launch({3, 4, 2}, {5, 7, 2}, [&] {
    const unsigned block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
    const unsigned thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
    ++visits.at(block * 70 + thread);
  });
  CHECK(visits == std::vector(visits.size(), 1));
}

TEST_CASE("a launch beyond CUDA's limits runs nothing, and is reported once") {
  const std::vector<std::pair<dim3, dim3>> refused = {
      {0, 32},   {1, 0},        {{1, 0}, 32},    {1U << 31, 1},     {{1, 65536}, 1},
      {1, 1025}, {1, {32, 33}}, {1, {1, 1, 65}}, {{1, 1, 65536}, 1}};
  int threads = 0;
  for (const auto& sizes : refused) {
    launch(sizes.first, sizes.second, [&] { ++threads; });
    CHECK(cudaDeviceSynchronize() == cudaSuccess);
    CHECK(cudaGetLastError() == cudaErrorInvalidConfiguration);
    CHECK(cudaGetLastError() == cudaSuccess);
  }
  CHECK(threads == 0);
  launch(1, {4, 4, 64}, [&] { ++threads; });
  CHECK(threads == 1024);
}

TEST_CASE("a barrier orders shared memory, and threads that have returned do not hold it") {
  const auto reversed = [](bool with_barrier) {
    std::array<int, 70> shared{};
    std::vector<int> seen(70);
    launch(1, 128, [&] {
      if (threadIdx.x >= 70) return;
      shared[threadIdx.x] = 1;
      if (with_barrier) __syncthreads();
      seen[threadIdx.x] = shared[69 - threadIdx.x];
    });
    return std::ranges::count(seen, 1);
  };
  CHECK(reversed(true) == 70);
  CHECK(reversed(false) == 35);
}

TEST_CASE("shuffles read the documented lanes of their own warp") {
  std::vector<std::array<int, 5>> got(64);
  launch(1, 64, [&] {
    const int own = static_cast<int>(threadIdx.x);
    got[own] = {__shfl_sync(~0U, own, 11, 8), __shfl_up_sync(~0U, own, 2, 16),
                __shfl_down_sync(~0U, own, 3), __shfl_xor_sync(~0U, own, 1),
                __shfl_xor_sync(~0U, own, 8, 8)};
  });
  CHECK(got[0] == std::array{3, 0, 3, 1, 0});
  CHECK(got[17] == std::array{19, 17, 20, 16, 17});
  CHECK(got[30] == std::array{27, 28, 30, 31, 22});
  CHECK(got[37] == std::array{35, 35, 40, 36, 37});
}

TEST_CASE("the halves of a warp shuffle apart, and a lane outside the mask gives NaN") {
  std::vector<float> got(32);
  launch(1, 32, [&] {
    const auto own = static_cast<float>(threadIdx.x);
    got[threadIdx.x] = __shfl_down_sync(threadIdx.x < 16 ? 0xffff : 0xffff0000, own, 1);
  });
  CHECK(got[14] == 15);
  CHECK(std::isnan(got[15]));
  CHECK(got[16] == 17);
}

TEST_CASE("a shuffle that a lane never joins is a sticky error") {
  launch(1, 32, [] { threadIdx.x == 5 ? __syncthreads() : __syncwarp(); });
  void* memory = nullptr;
  CHECK(cudaGetLastError() == cudaErrorLaunchFailure);
  CHECK(cudaMalloc(&memory, 8) == cudaErrorLaunchFailure);
  sticky_error = cudaSuccess;
}

TEST_CASE("the order of blocks follows the seed, and changes with each launch") {
  const auto order = [] {
    std::vector<unsigned> blocks(100);
    int done = 0;
    launch(100, 1, [&] { blocks[atomicAdd(&done, 1)] = blockIdx.x; });
    return blocks;
  };
  launcher.seed(1);
  const auto first = order();
  CHECK(order() != first);
  launcher.seed(2);
  CHECK(order() != first);
  launcher.seed(1);
  CHECK(order() == first);
}

TEST_CASE("a grid of one block meets its warps and lanes in both orders by its second launch") {
  launcher.seed(1);
  for (const unsigned expected_last : {69, 0}) {
    unsigned last = 1000;
    launch(1, 70, [&] { last = threadIdx.x; });
    CHECK(last == expected_last);
  }
}

TEST_CASE("device memory is aligned and poisoned, and running out of it is not sticky") {
  void* memory = nullptr;
  CHECK(cudaMalloc(&memory, size_t{1} << 60) == cudaErrorMemoryAllocation);
  CHECK(cudaGetLastError() == cudaErrorMemoryAllocation);
  REQUIRE(cudaMalloc(&memory, 1000) == cudaSuccess);
  CHECK(reinterpret_cast<uintptr_t>(memory) % 256 == 0);
  CHECK(std::isnan(static_cast<float*>(memory)[249]));
  CHECK(cudaFree(memory) == cudaSuccess);
  CHECK(cudaFree(memory) == cudaErrorInvalidValue);
  cudaGetLastError();
}

}  // namespace
}  // namespace ulpgate::sdk::cuda_host
