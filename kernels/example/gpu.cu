// A CUDA back end. Its tensors are in device memory, and the harness waits for each launch.
#include <ulpgate/cuda.hpp>

using namespace ulpgate::sdk;

#ifdef ULPGATE_CUDA_HOST
constexpr const char* backend_name = "example-emulated";
#else
constexpr const char* backend_name = "example-cuda";
#endif

static __global__ void gelu(const float* x, float* y, int64_t count) {
  const int64_t i = int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i < count) y[i] = x[i] / 2 * (1 + erff(x[i] / sqrtf(2)));
}

ULPGATE_PLUGIN(backend_name, backend) {
  gpu::use_device(backend);
  backend.kernel("gelu", {Type::f32}, [](const Call& call) {
    if (call.attributes().text("approximate") != "none") throw Unsupported("only erf");
    const int64_t count = call.output().count();
    if (count == 0) return;  // CUDA refuses an empty grid
    gelu<<<(count + 255) / 256, 256, 0, gpu::stream>>>(call.input("x").data<float>(),
                                                       call.output().data<float>(), count);
  });
}
