#include "cudnn/graph.h"

namespace ulpgate::kernels::cudnn {
namespace {

Descriptor pointwise_settings(cudnnPointwiseMode_t mode, cudnnDataType_t precision) {
  return Descriptor(CUDNN_BACKEND_POINTWISE_DESCRIPTOR)
      .set(CUDNN_ATTR_POINTWISE_MODE, CUDNN_TYPE_POINTWISE_MODE, mode)
      .set(CUDNN_ATTR_POINTWISE_MATH_PREC, CUDNN_TYPE_DATA_TYPE, precision);
}

}  // namespace

Graph::Value Graph::stored(const std::string& name, const Array& array) {
  Value value = add_tensor(array.layout, data_type(array.data.type));
  names_[last_id_] = name;
  return value;
}

Graph::Value Graph::constant(Number number) {
  Value value =
      add_tensor(Layout::dense({1, 1, 1, 1}),
                 std::holds_alternative<float>(number) ? CUDNN_DATA_FLOAT : CUDNN_DATA_INT32,
                 CUDNN_ATTR_TENSOR_IS_BY_VALUE);
  constants_[last_id_] = number;
  return value;
}

Graph::Value Graph::temporary(const Sizes& shape, cudnnDataType_t type) {
  return add_tensor(Layout::dense(shape), type, CUDNN_ATTR_TENSOR_IS_VIRTUAL);
}

Graph::Value Graph::apply(cudnnPointwiseMode_t mode, const std::vector<Value>& inputs) {
  const bool compares = mode >= CUDNN_POINTWISE_CMP_EQ && mode <= CUDNN_POINTWISE_CMP_LE;
  const Value& first = inputs.at(0);
  return apply(mode, inputs, temporary(first.shape, compares ? CUDNN_DATA_BOOLEAN : first.type));
}

Graph::Value Graph::apply(cudnnPointwiseMode_t mode, const std::vector<Value>& inputs,
                          const Value& result) {
  const bool narrow = result.type == CUDNN_DATA_HALF || result.type == CUDNN_DATA_BFLOAT16;
  return add_pointwise(pointwise_settings(mode, narrow ? CUDNN_DATA_FLOAT : result.type), inputs,
                       result);
}

Graph::Value Graph::index(const Value& of, int64_t axis) {
  return add_pointwise(pointwise_settings(CUDNN_POINTWISE_GEN_INDEX, CUDNN_DATA_INT32)
                           .set(CUDNN_ATTR_POINTWISE_AXIS, Sizes{axis}),
                       {of}, temporary(of.shape, CUDNN_DATA_INT32));
}

Graph::Value Graph::reduce_rows(cudnnReduceTensorOp_t mode, const Value& x) {
  Value result = temporary({x.shape[0], x.shape[1], x.shape[2], 1});
  const Descriptor settings =
      Descriptor(CUDNN_BACKEND_REDUCTION_DESCRIPTOR)
          .set(CUDNN_ATTR_REDUCTION_OPERATOR, CUDNN_TYPE_REDUCTION_OPERATOR_TYPE, mode)
          .set(CUDNN_ATTR_REDUCTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT)
          .finalized();
  operations_.push_back(Descriptor(CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR)
                            .set(CUDNN_ATTR_OPERATION_REDUCTION_DESC, settings)
                            .set(CUDNN_ATTR_OPERATION_REDUCTION_XDESC, x.descriptor)
                            .set(CUDNN_ATTR_OPERATION_REDUCTION_YDESC, result.descriptor)
                            .finalized());
  return result;
}

Graph::Value Graph::matmul(const Value& a, const Value& b, const Value& result,
                           const Overrides& overrides) {
  const Descriptor settings =
      Descriptor(CUDNN_BACKEND_MATMUL_DESCRIPTOR)
          .set(CUDNN_ATTR_MATMUL_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT)
          .finalized();
  Descriptor operation = Descriptor(CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR)
                             .set(CUDNN_ATTR_OPERATION_MATMUL_DESC, settings)
                             .set(CUDNN_ATTR_OPERATION_MATMUL_ADESC, a.descriptor)
                             .set(CUDNN_ATTR_OPERATION_MATMUL_BDESC, b.descriptor)
                             .set(CUDNN_ATTR_OPERATION_MATMUL_CDESC, result.descriptor);
  for (const auto& [key, lengths] : overrides) operation.set(key, lengths.descriptor);
  operations_.push_back(operation.finalized());
  return result;
}

Addresses Graph::addresses(const std::map<std::string, Array>& arrays) const {
  Addresses found;
  for (const auto& [id, name] : names_) found[id] = arrays.at(name).data.address;
  for (const auto& [id, number] : constants_)
    found[id] = std::visit([](const auto& value) -> const void* { return &value; }, number);
  return found;
}

Graph::Value Graph::add_tensor(const Layout& layout, cudnnDataType_t type,
                               std::optional<Descriptor::Key> flag) {
  Descriptor tensor = describe_tensor(layout, type, ++last_id_);
  if (flag) tensor.set(*flag, CUDNN_TYPE_BOOLEAN, true);
  return {tensor.finalized(), layout.shape, type};
}

Graph::Value Graph::add_pointwise(const Descriptor& settings, const std::vector<Value>& inputs,
                                  const Value& result) {
  constexpr std::array ports = {CUDNN_ATTR_OPERATION_POINTWISE_XDESC,
                                CUDNN_ATTR_OPERATION_POINTWISE_BDESC,
                                CUDNN_ATTR_OPERATION_POINTWISE_TDESC};
  Descriptor operation =
      Descriptor(CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR)
          .set(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, settings.finalized())
          .set(CUDNN_ATTR_OPERATION_POINTWISE_YDESC, result.descriptor);
  for (size_t i = 0; i < inputs.size(); ++i) operation.set(ports.at(i), inputs[i].descriptor);
  operations_.push_back(operation.finalized());
  return result;
}

}  // namespace ulpgate::kernels::cudnn
