// The checks that people use today, against the same wide reference as ulpgate's or against the
// eager formula.
#pragma once

#include "problem/problem.h"
#include "tensor/tensor.h"

namespace ulpgate {

class Peers {
 public:
  // With the outputs of an eager formula, the checks are those that compare a kernel with it.
  Peers(const Problem& problem, const Tensors& inputs, Tensors eager = {});

  // By the check's name.
  std::map<std::string, bool> objections(const Tensors& outputs) const;
  // Over all the outputs, or beside an eager formula of each: a fused kernel's differ in scale.
  // Infinite if a NaN or an infinity is out of place.
  std::vector<double> rms_errors(const Tensors& outputs) const;

 private:
  struct Value {
    std::string output;
    DType dtype;
    int64_t index;
    double exact;
    double low;
  };
  using Values = std::vector<Value>;

  static double error_of(const Value& value, const Tensors& outputs);
  static double largest_error(const Values& values, const Tensors& outputs);
  static double rms_error(const Values& values, const Tensors& outputs);
  static bool is_close(const Value& value, const Tensors& outputs, double rtol, double atol);
  static bool is_close_by_default(const Value& value, const Tensors& outputs);
  std::map<std::string, bool> objections_by_eager(const Tensors& outputs) const;

  bool is_product_;
  Tensors eager_;
  std::vector<Values> pools_;  // one for each rms error
};

}  // namespace ulpgate
