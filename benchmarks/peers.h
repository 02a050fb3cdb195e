// The checks that people use today, against the same wide reference as ulpgate's.
#pragma once

#include "problem/problem.h"
#include "tensor/tensor.h"

namespace ulpgate {

class Peers {
 public:
  Peers(const Problem& problem, const Tensors& inputs);

  // By the check's name.
  std::map<std::string, bool> objections(const Tensors& outputs) const;
  // Over all the outputs; infinite if a NaN or an infinity is out of place.
  double rms_error(const Tensors& outputs) const;

 private:
  struct Value {
    std::string output;
    int64_t index;
    double exact;
    double low;
  };

  double error_of(const Value& value, const Tensors& outputs) const;
  bool are_close(const Tensors& outputs, double rtol, double atol) const;

  DType dtype_;  // of the outputs
  bool is_product_;
  std::vector<Value> values_;  // without those that are open
};

}  // namespace ulpgate
