// Kernels that leave the device in trouble, each under the name of some op.
#include <ulpgate/cuda.hpp>
using namespace ulpgate::sdk;

__global__ void deadlock() { threadIdx.x == 0 ? __syncthreads() : __syncwarp(); }

__global__ void rectify(const float* x, float* y) {
  y[threadIdx.x] = x[threadIdx.x] < 0 ? 0 : x[threadIdx.x];
}

ULPGATE_PLUGIN("faults", backend) {
  gpu::use_device(backend);
  backend.kernel("exp", {Type::f32}, [](const Call& call) {
    gpu::launch(deadlock, 1, 32);
    call.allocate(16);
  });
  backend.kernel("log", {Type::f32}, [](const Call&) {
    gpu::launch(deadlock, 0, 32);
    throw Unsupported("it gives up");
  });
  backend.kernel("tanh", {Type::f32}, [](const Call&) {
    void* memory = nullptr;
    gpu::check(cudaMalloc(&memory, size_t{1} << 60), "asking too much");
  });
  backend.kernel("relu", {Type::f32}, [](const Call& call) {
    gpu::launch(rectify, 1, call.output().count(), call.input("x").data<float>(),
                call.output().data<float>());
  });
}
