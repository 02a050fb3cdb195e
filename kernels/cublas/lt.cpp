// cuBLASLt, with the first algorithm that its heuristic offers.
#include <memory>

#include "cublas/library.h"

namespace ulpgate::kernels::cublas {
namespace {

using Matmul = std::shared_ptr<cublasLtMatmulDescOpaque_t>;
using Matrices = std::shared_ptr<cublasLtMatrixLayoutOpaque_t>;
using Preference = std::shared_ptr<cublasLtMatmulPreferenceOpaque_t>;

cublasLtHandle_t lt_handle = nullptr;

// The library checks each value's size against the attribute's.
template <class Value>
void set(const Matmul& matmul, cublasLtMatmulDescAttributes_t key, Value value) {
  ULPGATE_CUBLAS(cublasLtMatmulDescSetAttribute, matmul.get(), key, &value, sizeof value);
}

template <class Value>
void set(const Matrices& matrices, cublasLtMatrixLayoutAttribute_t key, Value value) {
  ULPGATE_CUBLAS(cublasLtMatrixLayoutSetAttribute, matrices.get(), key, &value, sizeof value);
}

template <class Value>
void set(const Preference& preference, cublasLtMatmulPreferenceAttributes_t key, Value value) {
  ULPGATE_CUBLAS(cublasLtMatmulPreferenceSetAttribute, preference.get(), key, &value, sizeof value);
}

Matmul describe_matmul(const Task& task) {
  cublasLtMatmulDesc_t created = nullptr;
  ULPGATE_CUBLAS(cublasLtMatmulDescCreate, &created, compute_type(task), scale_type(task));
  Matmul matmul(created, cublasLtMatmulDescDestroy);
  set<int32_t>(matmul, CUBLASLT_MATMUL_DESC_TRANSA, operation(task.batched.gemm.first));
  set<int32_t>(matmul, CUBLASLT_MATMUL_DESC_TRANSB, operation(task.batched.gemm.second));
  return matmul;
}

// A layout holds the sizes as stored, before any transpose.
Matrices describe_matrices(Type type, int rows, int columns, const GemmOperand& operand,
                           int64_t count, int64_t stride) {
  if (operand.transposed) std::swap(rows, columns);
  cublasLtMatrixLayout_t created = nullptr;
  ULPGATE_CUBLAS(cublasLtMatrixLayoutCreate, &created, data_type(type), rows, columns,
                 operand.leading);
  Matrices matrices(created, cublasLtMatrixLayoutDestroy);
  set<int32_t>(matrices, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, count);
  set<int64_t>(matrices, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, stride);
  return matrices;
}

Preference describe_preference(const Task& task) {
  cublasLtMatmulPreference_t created = nullptr;
  ULPGATE_CUBLAS(cublasLtMatmulPreferenceCreate, &created);
  Preference preference(created, cublasLtMatmulPreferenceDestroy);
  set<uint64_t>(preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, workspace_bytes());
  if (cuda::is_narrow(task.output)) {
    // The other schemes keep the parts of a split sum in the output's type.
    set<uint32_t>(preference, CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK,
                  CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE);
  }
  const auto align = [&](cublasLtMatmulPreferenceAttributes_t key, auto operand, Type type) {
    set(preference, key, alignment(task.batched, operand, cuda::size_of(type)));
  };
  align(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, &Offsets::first, task.first);
  align(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, &Offsets::second, task.second);
  align(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, &Offsets::y, task.output);
  align(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, &Offsets::y, task.output);
  return preference;
}

std::string name_of(const cublasLtMatmulAlgo_t& algorithm) {
  const auto number = [&](cublasLtMatmulAlgoConfigAttributes_t key) {
    int32_t value = 0;
    size_t written = 0;
    ULPGATE_CUBLAS(cublasLtMatmulAlgoConfigGetAttribute, &algorithm, key, &value, sizeof value,
                   &written);
    return std::to_string(value);
  };
  return "cublaslt:algorithm" + number(CUBLASLT_ALGO_CONFIG_ID) + ":tile" +
         number(CUBLASLT_ALGO_CONFIG_TILE_ID) + ":splits" + number(CUBLASLT_ALGO_CONFIG_SPLITK_NUM);
}

bool uses_tensor_cores(const cublasLtMatmulAlgo_t& algorithm) {
  cublasLtNumericalImplFlags_t flags = 0;
  size_t written = 0;
  ULPGATE_CUBLAS(cublasLtMatmulAlgoCapGetAttribute, &algorithm,
                 CUBLASLT_ALGO_CAP_NUMERICAL_IMPL_FLAGS, &flags, sizeof flags, &written);
  return (flags & CUBLASLT_NUMERICAL_IMPL_FLAGS_TENSOR_OP_MASK) != 0;
}

}  // namespace

void open_cublas_lt() { require_started(cublasLtCreate(&lt_handle), "cuBLASLt"); }

Multiplier with_cublas_lt(const Task& task) {
  const Gemm& gemm = task.batched.gemm;
  const Loop& batch = task.batched.batch;
  const Matmul matmul = describe_matmul(task);
  const Matrices first =
      describe_matrices(task.first, gemm.m, gemm.k, gemm.first, batch.size, batch.steps.first);
  const Matrices second =
      describe_matrices(task.second, gemm.k, gemm.n, gemm.second, batch.size, batch.steps.second);
  const Matrices y = describe_matrices(task.output, gemm.m, gemm.n, {false, gemm.leading_y},
                                       batch.size, batch.steps.y);
  cublasLtMatmulHeuristicResult_t best = {};
  int found = 0;
  ULPGATE_CUBLAS(cublasLtMatmulAlgoGetHeuristic, lt_handle, matmul.get(), first.get(), second.get(),
                 y.get(), y.get(), describe_preference(task).get(), 1, &best, &found);
  if (found == 0) throw sdk::Unsupported("cuBLASLt has no algorithm for it");
  // Tensor cores that were not allowed stay undeclared, so that they fail the budget.
  return {name_of(best.algo),
          cuda::allows_tensor_cores(task.first, task.math) && uses_tensor_cores(best.algo),
          [=, type = task.first](const Operands& operands) {
            if (is_fp8(type)) {
              set(matmul, CUBLASLT_MATMUL_DESC_A_SCALE_POINTER, operands.first_scale);
              set(matmul, CUBLASLT_MATMUL_DESC_B_SCALE_POINTER, operands.second_scale);
            }
            ULPGATE_CUBLAS(cublasLtMatmul, lt_handle, matmul.get(), cuda::scaling(type, true),
                           operands.first, first.get(), operands.second, second.get(),
                           cuda::scaling(type, operands.accumulates), operands.y, y.get(),
                           operands.y, y.get(), &best.algo, operands.workspace, workspace_bytes(),
                           static_cast<cudaStream_t>(operands.stream));
          }};
}

}  // namespace ulpgate::kernels::cublas
