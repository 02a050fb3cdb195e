#include <ulpgate/cuda.hpp>

#include "check.cuh"

using namespace ulpgate::sdk;

static __global__ void reverse(int count) {
  int* values = gpu::dynamic_shared<int>();
  values[threadIdx.x] = threadIdx.x;
  __syncthreads();
  EXPECT(values[count - 1 - threadIdx.x] == count - 1 - threadIdx.x);
}

SCENARIO(launch_by_function) {
  gpu::launch(reverse, 2, 70, gpu::SharedBytes(70 * sizeof(int)), 70);
  REQUIRE(cudaFuncSetAttribute(reverse, cudaFuncAttributeMaxDynamicSharedMemorySize, 60000) == 0);
  gpu::launch(reverse, 1, 8, gpu::SharedBytes(60000), 8);
}

ULPGATE_PLUGIN("checks", backend) {
  gpu::use_device(backend);
  for (const auto& entry : scenarios) {
    backend.kernel(entry.first, {Type::f32}, [scenario = entry.second](const Call& call) {
      scenario();
      cudaMemcpy(call.output().data(), call.input("x").data(), sizeof(float),
                 cudaMemcpyDeviceToDevice);
    });
  }
}
