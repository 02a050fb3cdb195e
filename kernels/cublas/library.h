// What the calls of cuBLAS and cuBLASLt have in common.
#pragma once

#include <cublasLt.h>
#include <cublas_v2.h>

#include "common/types.h"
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

// Whatever keeps a library from starting is the machine's doing, and no kernel's.
inline void require_started(cublasStatus_t status, const std::string& library) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  throw sdk::Unsupported(library + " does not start on this GPU: " + cublasGetStatusName(status));
}

#define ULPGATE_CUBLAS(function, ...) check(function(__VA_ARGS__), #function)

inline cudaDataType data_type(Type type) {
  static const std::map<Type, cudaDataType> names = {
      {Type::f64, CUDA_R_64F},   {Type::f32, CUDA_R_32F},        {Type::f16, CUDA_R_16F},
      {Type::bf16, CUDA_R_16BF}, {Type::f8e4m3, CUDA_R_8F_E4M3}, {Type::f8e5m2, CUDA_R_8F_E5M2},
      {Type::i8, CUDA_R_8I},     {Type::i32, CUDA_R_32I}};
  return library_type(names, type);
}

// Of alpha and beta.
inline cudaDataType scale_type(const Task& task) {
  if (task.first == Type::i8) return CUDA_R_32I;
  return task.first == Type::f64 ? CUDA_R_64F : CUDA_R_32F;
}

inline cublasComputeType_t compute_type(const Task& task) {
  const bool pedantic = task.math == Math::pedantic;
  if (task.first == Type::i8) return pedantic ? CUBLAS_COMPUTE_32I_PEDANTIC : CUBLAS_COMPUTE_32I;
  if (task.first == Type::f64) return pedantic ? CUBLAS_COMPUTE_64F_PEDANTIC : CUBLAS_COMPUTE_64F;
  if (task.math == Math::tf32) return CUBLAS_COMPUTE_32F_FAST_TF32;
  return pedantic ? CUBLAS_COMPUTE_32F_PEDANTIC : CUBLAS_COMPUTE_32F;
}

inline cublasOperation_t operation(const GemmOperand& operand) {
  return operand.transposed ? CUBLAS_OP_T : CUBLAS_OP_N;
}

}  // namespace ulpgate::kernels::cublas
