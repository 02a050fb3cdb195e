// From the stored values of a quantised tensor to those that an op sees.
#pragma once

#include "problem/problem.h"
#include "tensor/tensor.h"

namespace ulpgate {

// A scale's or a zero point's value at each element of the tensor that it belongs to.
class BlockValues {
 public:
  // `name` is one of `inputs`. If it is empty, every value is `absent`.
  BlockValues(const Operand& owner, const Tensors& inputs, const std::string& name, double absent);

  std::vector<double> along(int64_t first, int64_t count) const;
  void write(int64_t first, int64_t count, double* values) const;
  std::vector<double> at(const Indices& indices) const;
  bool are_all_one_value() const { return values_.size() == 1; }
  // As scales, they then round nothing.
  bool are_powers_of_two() const;

 private:
  Shape shape_;
  Shape block_;
  Strides strides_;
  std::vector<double> values_;
};

// (stored - zero point) * scale, rounded to `dtype`, which is f32 or f64.
Tensor dequantised(const Tensor& stored, const std::shared_ptr<const BlockValues>& zero_points,
                   const std::shared_ptr<const BlockValues>& scales, DType dtype);
// What that takes. A large tensor takes nothing: it is mapped, which is slower to read.
int64_t bytes_to_dequantise(int64_t count, DType dtype);

}  // namespace ulpgate
