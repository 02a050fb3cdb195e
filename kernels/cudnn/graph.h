// Builds a graph of cuDNN's operations, for the library to fuse. Tensors have four axes.
#pragma once

#include <variant>

#include "cudnn/plan.h"

namespace ulpgate::kernels::cudnn {

class Graph {
 public:
  struct Value {
    Descriptor descriptor;
    Sizes shape;
    cudnnDataType_t type;
  };
  using Number = std::variant<float, int32_t>;
  // For each sequence, how many rows, columns or terms of a product count.
  using Overrides = std::map<Descriptor::Key, Value>;

  // A tensor in the device's memory, which `addresses` finds by this name.
  Value stored(const std::string& name, const Array& array);
  Value constant(Number number);
  // It lives only inside the fused kernel.
  Value temporary(const Sizes& shape, cudnnDataType_t type = CUDNN_DATA_FLOAT);

  // The other inputs broadcast to the first. A comparison gives flags, and the rest its type.
  Value apply(cudnnPointwiseMode_t mode, const std::vector<Value>& inputs);
  Value apply(cudnnPointwiseMode_t mode, const std::vector<Value>& inputs, const Value& result);
  // Each element's coordinate on an axis.
  Value index(const Value& of, int64_t axis);
  Value reduce_rows(cudnnReduceTensorOp_t mode, const Value& x);
  Value matmul(const Value& a, const Value& b, const Value& result, const Overrides& overrides);

  const std::vector<Descriptor>& operations() const { return operations_; }
  // Those of the constants point into this object.
  Addresses addresses(const std::map<std::string, Array>& arrays) const;

 private:
  Value add_tensor(const Layout& layout, cudnnDataType_t type,
                   std::optional<Descriptor::Key> flag = std::nullopt);
  Value add_pointwise(const Descriptor& settings, const std::vector<Value>& inputs,
                      const Value& result);

  int64_t last_id_ = 0;
  std::map<int64_t, std::string> names_;
  std::map<int64_t, Number> constants_;
  std::vector<Descriptor> operations_;
};

}  // namespace ulpgate::kernels::cudnn
