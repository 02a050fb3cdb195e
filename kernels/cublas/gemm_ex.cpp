// The classic interface, which chooses its algorithm at each call and does not name it.
#include "cublas/library.h"

namespace ulpgate::kernels::cublas {
namespace {

cublasHandle_t handle = nullptr;

void run(const Task& task, const Operands& operands) {
  const Gemm& gemm = task.batched.gemm;
  const Loop& batch = task.batched.batch;
  // In this order: setting the stream forgets the workspace.
  ULPGATE_CUBLAS(cublasSetStream, handle, static_cast<cudaStream_t>(operands.stream));
  ULPGATE_CUBLAS(cublasSetWorkspace, handle, operands.workspace, workspace_bytes());
  // A split sum could otherwise keep its parts in f16 or bf16, which no declaration covers.
  ULPGATE_CUBLAS(cublasSetMathMode, handle, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION);
  ULPGATE_CUBLAS(cublasGemmStridedBatchedEx, handle, operation(gemm.first), operation(gemm.second),
                 gemm.m, gemm.n, gemm.k, cuda::scaling(task.first, true), operands.first,
                 data_type(task.first), gemm.first.leading, batch.steps.first, operands.second,
                 data_type(task.second), gemm.second.leading, batch.steps.second,
                 cuda::scaling(task.first, operands.accumulates), operands.y,
                 data_type(task.output), gemm.leading_y, batch.steps.y,
                 static_cast<int>(batch.size), compute_type(task), CUBLAS_GEMM_DEFAULT);
}

}  // namespace

void open_cublas(const sdk::Host& host) {
  require_started(cublasCreate(&handle), "cuBLAS");
  std::string version;
  for (const libraryPropertyType part : {MAJOR_VERSION, MINOR_VERSION, PATCH_LEVEL}) {
    int number = 0;
    ULPGATE_CUBLAS(cublasGetProperty, part, &number);
    version += (version.empty() ? "" : ".") + std::to_string(number);
  }
  host.report("library", "cuBLAS");
  host.report("version", version);
}

Multiplier with_cublas(const Task& task) {
  return {"cublas", cuda::allows_tensor_cores(task.first, task.math),
          [task](const Operands& operands) { run(task, operands); }};
}

}  // namespace ulpgate::kernels::cublas
