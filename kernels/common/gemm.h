// A product of strided matrices as the arguments of a column-major BLAS.
#pragma once

#include <climits>

#include "common/product.h"

namespace ulpgate::kernels {

struct GemmOperand {
  bool transposed;
  int leading;
};

// C[m, n] = op(first)[m, k] op(second)[k, n]. A row-major y is computed as its transpose, for
// which b comes first.
struct Gemm {
  bool b_first;
  int m;
  int n;
  int k;
  GemmOperand first;
  GemmOperand second;
  int leading_y;
};

inline int blas_size(int64_t size) {
  if (size > INT_MAX) throw sdk::Unsupported("BLAS takes sizes and strides of 32 bits");
  return static_cast<int>(size);
}

// The distance between columns, if the matrix is column-major. An axis that never steps has no say.
inline std::optional<int> leading_dimension(const Layout& matrix) {
  const int64_t rows = matrix.shape[0];
  if (matrix.count() == 0) return blas_size(std::max<int64_t>(rows, 1));
  if (rows > 1 && matrix.strides[0] != 1) return std::nullopt;
  if (matrix.shape[1] == 1) return blas_size(rows);
  return matrix.strides[1] >= rows ? std::optional(blas_size(matrix.strides[1])) : std::nullopt;
}

inline GemmOperand gemm_operand(const Layout& matrix) {
  if (const auto leading = leading_dimension(matrix)) return {false, *leading};
  if (const auto leading = leading_dimension(matrix.transposed())) return {true, *leading};
  throw sdk::Unsupported("BLAS needs matrices with a stride of 1 and no overlap");
}

// Throws Unsupported for strides that BLAS cannot express.
inline Gemm to_gemm(const Product& product) {
  const GemmOperand y = gemm_operand(product.y.matrix());
  const Layout first = y.transposed ? product.b.matrix().transposed() : product.a.matrix();
  const Layout second = y.transposed ? product.a.matrix().transposed() : product.b.matrix();
  return {y.transposed,
          blas_size(first.shape[0]),
          blas_size(second.shape[1]),
          blas_size(product.inner()),
          gemm_operand(first),
          gemm_operand(second),
          y.leading};
}

}  // namespace ulpgate::kernels
