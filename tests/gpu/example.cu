#include <ulpgate/cuda.hpp>
using namespace ulpgate::sdk;

__global__ void add(const float* a, const float* b, float* y, int64_t count) {
  const int64_t i = int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i < count) y[i] = a[i] + b[i];
}

ULPGATE_PLUGIN("mine", backend) {
  gpu::use_device(backend);
  backend.kernel("add", {Type::f32}, [](const Call& call) {
    if (call.input("a").shape() != call.input("b").shape()) throw Unsupported("no broadcasting");
    const int64_t count = call.output().count();
    if (count == 0) return;
    gpu::launch(add, (count + 255) / 256, 256, call.input("a").data<float>(),
                call.input("b").data<float>(), call.output().data<float>(), count);
  });
}
