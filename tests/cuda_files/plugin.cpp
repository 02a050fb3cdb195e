// All that joins the files of kernels/ to ulpgate. It is plain C++, for either compiler.
#include <cuda_fp16.h>

#include <ulpgate/cuda.hpp>

using namespace ulpgate::sdk;

void softmax(const float* input, float* output, int rows, int columns, cudaStream_t stream);
void gemm(const float* a, const float* b, float* c, int m, int n, int k, cudaStream_t stream);
void row_sum(const float* in, float* out, int rows, int n, cudaStream_t stream);
void rms_norm(const half* x, const half* weight, half* y, int rows, int n, float eps,
              cudaStream_t stream);
void count_above(const float* x, float threshold, float* total, int n, cudaStream_t stream);

ULPGATE_PLUGIN("styles", backend) {
  gpu::use_device(backend);
  backend.kernel("softmax", {Type::f32}, [](const Call& call) {
    const auto& x = call.input("x");
    softmax(x.data<float>(), call.output().data<float>(), x.shape()[0], x.shape()[1], gpu::stream);
  });
  backend.kernel("matmul", {Type::f32}, [](const Call& call) {
    const auto &a = call.input("a"), &b = call.input("b");
    gemm(a.data<float>(), b.data<float>(), call.output().data<float>(), a.shape()[0], b.shape()[1],
         a.shape()[1], gpu::stream);
  });
  backend.kernel("reduce_sum", {Type::f32}, [](const Call& call) {
    const auto& x = call.input("x");
    row_sum(x.data<float>(), call.output().data<float>(), x.shape()[0], x.shape()[1], gpu::stream);
  });
  backend.kernel("rms_norm", {Type::f16}, [](const Call& call) {
    const auto& x = call.input("x");
    rms_norm(x.data<half>(), call.input("scale").data<half>(), call.output().data<half>(),
             x.shape()[0], x.shape()[1], call.attributes().real("epsilon"), gpu::stream);
  });
  backend.kernel("count_above", {Type::f32}, [](const Call& call) {
    const auto& x = call.input("x");
    count_above(x.data<float>(), call.attributes().real("threshold"), call.output().data<float>(),
                x.count(), gpu::stream);
  });
}
