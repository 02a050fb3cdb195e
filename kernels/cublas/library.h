// What the calls of cuBLAS and cuBLASLt have in common.
#pragma once

#include <cublasLt.h>
#include <cublas_v2.h>

#include "cublas/multiplier.h"

namespace ulpgate::kernels::cublas {

inline void check(cublasStatus_t status, const std::string& function) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  if (status == CUBLAS_STATUS_ALLOC_FAILED) throw std::bad_alloc();
  const std::string message = function + " returned " + cublasGetStatusName(status);
  if (status == CUBLAS_STATUS_NOT_SUPPORTED || status == CUBLAS_STATUS_ARCH_MISMATCH) {
    throw sdk::Unsupported(message);
  }
  throw std::runtime_error(message);
}

#define ULPGATE_CUBLAS(function, ...) check(function(__VA_ARGS__), #function)

inline cudaDataType data_type(Type type) {
  if (type == Type::f16) return CUDA_R_16F;
  if (type == Type::bf16) return CUDA_R_16BF;
  return type == Type::f64 ? CUDA_R_64F : CUDA_R_32F;
}

inline cublasComputeType_t compute_type(const Task& task) {
  const bool pedantic = task.math == Math::pedantic;
  if (task.inputs == Type::f64) return pedantic ? CUBLAS_COMPUTE_64F_PEDANTIC : CUBLAS_COMPUTE_64F;
  if (task.math == Math::tf32) return CUBLAS_COMPUTE_32F_FAST_TF32;
  return pedantic ? CUBLAS_COMPUTE_32F_PEDANTIC : CUBLAS_COMPUTE_32F;
}

inline cublasOperation_t operation(const GemmOperand& operand) {
  return operand.transposed ? CUBLAS_OP_T : CUBLAS_OP_N;
}

}  // namespace ulpgate::kernels::cublas
