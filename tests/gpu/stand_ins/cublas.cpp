// The functions of cuBLAS and cuBLASLt that need a GPU. The descriptors are the real library's.
#include <cublasLt.h>
#include <cublas_v2.h>

#include <map>

#include "pretence.h"
#include "values.h"

namespace {

using namespace ulpgate::test;
using ulpgate::sdk::Type;

// Column-major, as stored.
struct Matrices {
  const void* address;
  cudaDataType type;
  int64_t rows;
  int64_t columns;
  int64_t leading;
  int64_t stride;
  bool transposed = false;
  const float* scale = nullptr;

  bool is_fp8() const { return type == CUDA_R_8F_E4M3 || type == CUDA_R_8F_E5M2; }
  Values values() const {
    static const std::map<cudaDataType, Type> types = {
        {CUDA_R_64F, Type::f64},   {CUDA_R_32F, Type::f32},        {CUDA_R_16F, Type::f16},
        {CUDA_R_16BF, Type::bf16}, {CUDA_R_8F_E4M3, Type::f8e4m3}, {CUDA_R_8F_E5M2, Type::f8e5m2},
        {CUDA_R_8I, Type::i8},     {CUDA_R_32I, Type::i32}};
    return {address, types.at(type)};
  }
  int64_t height() const { return transposed ? columns : rows; }
  int64_t width() const { return transposed ? rows : columns; }
  int64_t at(int64_t matrix, int64_t i, int64_t j) const {
    return matrix * stride + (transposed ? j + i * leading : i + j * leading);
  }
  // As the product sees it: transposed, scaled and rounded.
  std::vector<double> row_major(int64_t matrix, bool tf32) const {
    const Values stored = values();
    std::vector<double> all(rows * columns);
    for (int64_t i = 0; i < std::ssize(all); ++i) {
      const double value =
          stored.get(at(matrix, i / width(), i % width())) * (scale != nullptr ? *scale : 1);
      all[i] = tf32 ? to_tf32(value) : value;
    }
    return all;
  }
};

bool has_kernel(const Matrices& a, const Matrices& b, const Matrices& c,
                cublasComputeType_t compute) {
  const bool wide = compute == CUBLAS_COMPUTE_64F || compute == CUBLAS_COMPUTE_64F_PEDANTIC;
  const bool whole = compute == CUBLAS_COMPUTE_32I || compute == CUBLAS_COMPUTE_32I_PEDANTIC;
  if (wide != (a.type == CUDA_R_64F) || whole != (a.type == CUDA_R_8I)) return false;
  if (a.is_fp8()) {
    return b.is_fp8() && (a.type == CUDA_R_8F_E4M3 || b.type == CUDA_R_8F_E4M3) && a.transposed &&
           !b.transposed && (c.type == CUDA_R_32F || c.type == CUDA_R_16F || c.type == CUDA_R_16BF);
  }
  if (a.type != b.type || a.scale != nullptr || b.scale != nullptr) return false;
  if (whole) return c.type == CUDA_R_32I && a.leading % 4 == 0 && b.leading % 4 == 0;
  return c.type == a.type || (c.type == CUDA_R_32F && !wide);
}

cublasStatus_t multiply(const Matrices& a, const Matrices& b, const Matrices& c, int count,
                        const void* alpha, const void* beta, cublasComputeType_t compute) {
  if (a.leading < a.rows || b.leading < b.rows || c.leading < c.rows || a.height() != c.rows ||
      b.width() != c.columns || a.width() != b.height() || (count > 1 && c.stride == 0)) {
    return CUBLAS_STATUS_INVALID_VALUE;
  }
  if (!has_kernel(a, b, c, compute)) return CUBLAS_STATUS_NOT_SUPPORTED;
  const bool tf32 = compute == CUBLAS_COMPUTE_32F_FAST_TF32;
  const Values results = c.values();
  for (int64_t matrix = 0; matrix < count; ++matrix) {
    const std::vector<double> left = a.row_major(matrix, tf32);
    const std::vector<double> right = b.row_major(matrix, tf32);
    for (int64_t i = 0; i < c.rows; ++i) {
      std::vector<double> sums(c.columns);
      for (int64_t k = 0; k < a.width(); ++k) {
        for (int64_t j = 0; j < c.columns; ++j)
          sums[j] += left[i * a.width() + k] * right[k * c.columns + j];
      }
      for (int64_t j = 0; j < c.columns; ++j)
        results.blend(c.at(matrix, i, j), sums[j], alpha, beta);
    }
  }
  return CUBLAS_STATUS_SUCCESS;
}

template <class Value, class Getter, class Descriptor, class Key>
Value attribute(Getter getter, Descriptor descriptor, Key key) {
  Value value{};
  size_t written = 0;
  if (getter(descriptor, key, &value, sizeof value, &written) != CUBLAS_STATUS_SUCCESS) abort();
  return value;
}

template <class Value>
Value of_layout(cublasLtMatrixLayout_t layout, cublasLtMatrixLayoutAttribute_t key) {
  return attribute<Value>(cublasLtMatrixLayoutGetAttribute, layout, key);
}

Matrices matrices(const void* address, cublasLtMatrixLayout_t layout, bool transposed,
                  const float* scale = nullptr) {
  return {address,
          of_layout<cudaDataType>(layout, CUBLASLT_MATRIX_LAYOUT_TYPE),
          of_layout<int64_t>(layout, CUBLASLT_MATRIX_LAYOUT_ROWS),
          of_layout<int64_t>(layout, CUBLASLT_MATRIX_LAYOUT_COLS),
          of_layout<int64_t>(layout, CUBLASLT_MATRIX_LAYOUT_LD),
          of_layout<int64_t>(layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET),
          transposed,
          scale};
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): these are NVIDIA's names.
cublasStatus_t cublasCreate(cublasHandle_t*) { return status_of<cublasStatus_t>("cublasCreate"); }
cublasStatus_t cublasLtCreate(cublasLtHandle_t*) {
  return status_of<cublasStatus_t>("cublasLtCreate");
}
cublasStatus_t cublasSetStream(cublasHandle_t, cudaStream_t) { return CUBLAS_STATUS_SUCCESS; }
cublasStatus_t cublasSetMathMode(cublasHandle_t, cublasMath_t) { return CUBLAS_STATUS_SUCCESS; }

cublasStatus_t cublasSetWorkspace(cublasHandle_t, void* workspace, size_t) {
  return is_aligned(workspace, 256) ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_INVALID_VALUE;
}

cublasStatus_t cublasGemmStridedBatchedEx(cublasHandle_t, cublasOperation_t op_a,
                                          cublasOperation_t op_b, int m, int n, int k,
                                          const void* alpha, const void* a, cudaDataType a_type,
                                          int lda, long long a_stride, const void* b,
                                          cudaDataType b_type, int ldb, long long b_stride,
                                          const void* beta, void* c, cudaDataType c_type, int ldc,
                                          long long c_stride, int count,
                                          cublasComputeType_t compute, cublasGemmAlgo_t) {
  const bool a_turned = op_a == CUBLAS_OP_T;
  const bool b_turned = op_b == CUBLAS_OP_T;
  return multiply({a, a_type, a_turned ? k : m, a_turned ? m : k, lda, a_stride, a_turned},
                  {b, b_type, b_turned ? n : k, b_turned ? k : n, ldb, b_stride, b_turned},
                  {c, c_type, m, n, ldc, c_stride}, count, alpha, beta, compute);
}

// Its one algorithm needs all the alignment that was promised, and remembers that.
cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t, cublasLtMatmulDesc_t,
                                              cublasLtMatrixLayout_t, cublasLtMatrixLayout_t,
                                              cublasLtMatrixLayout_t, cublasLtMatrixLayout_t,
                                              cublasLtMatmulPreference_t preference, int,
                                              cublasLtMatmulHeuristicResult_t* results,
                                              int* found) {
  uint64_t* remembered = results->algo.data;
  for (const auto key :
       {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES,
        CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES}) {
    *remembered++ = attribute<uint32_t>(cublasLtMatmulPreferenceGetAttribute, preference, key);
  }
  *found = 1;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulAlgoCapGetAttribute(const cublasLtMatmulAlgo_t*,
                                                 cublasLtMatmulAlgoCapAttributes_t, void* flags,
                                                 size_t, size_t*) {
  *static_cast<uint64_t*>(flags) = CUBLASLT_NUMERICAL_IMPL_FLAGS_HMMA;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t, cublasLtMatmulDesc_t matmul, const void* alpha,
                              const void* a, cublasLtMatrixLayout_t a_layout, const void* b,
                              cublasLtMatrixLayout_t b_layout, const void* beta, const void* c,
                              cublasLtMatrixLayout_t, void* d, cublasLtMatrixLayout_t d_layout,
                              const cublasLtMatmulAlgo_t* algorithm, void* workspace, size_t,
                              cudaStream_t) {
  if (c != d || !is_aligned(a, algorithm->data[0]) || !is_aligned(b, algorithm->data[1]) ||
      !is_aligned(d, algorithm->data[2]) || !is_aligned(workspace, 256)) {
    return CUBLAS_STATUS_INVALID_VALUE;
  }
  const auto setting = [&](cublasLtMatmulDescAttributes_t key) {
    return attribute<int32_t>(cublasLtMatmulDescGetAttribute, matmul, key);
  };
  const auto scale = [&](cublasLtMatmulDescAttributes_t key) {
    return attribute<const float*>(cublasLtMatmulDescGetAttribute, matmul, key);
  };
  return multiply(matrices(a, a_layout, setting(CUBLASLT_MATMUL_DESC_TRANSA) == CUBLAS_OP_T,
                           scale(CUBLASLT_MATMUL_DESC_A_SCALE_POINTER)),
                  matrices(b, b_layout, setting(CUBLASLT_MATMUL_DESC_TRANSB) == CUBLAS_OP_T,
                           scale(CUBLASLT_MATMUL_DESC_B_SCALE_POINTER)),
                  matrices(d, d_layout, false),
                  of_layout<int32_t>(d_layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT), alpha, beta,
                  static_cast<cublasComputeType_t>(setting(CUBLASLT_MATMUL_DESC_COMPUTE_TYPE)));
}
// NOLINTEND(readability-identifier-naming)
