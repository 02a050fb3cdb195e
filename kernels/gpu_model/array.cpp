#include "gpu_model/array.h"

namespace ulpgate::kernels::gpu_model {
namespace {

std::vector<float> scales_of(const sdk::Call& call, const sdk::TensorView& tensor) {
  if (tensor.scale().empty()) return {};
  const sdk::TensorView scale = call.input(tensor.scale());
  std::vector<float> scales(tensor.count());
  for (int64_t i = 0; i < std::ssize(scales); ++i)
    scales[i] = static_cast<float>(scale.get(tensor.offset_in(scale, i)));
  return scales;
}

// Calls `visit` with each row-major index and its offset.
template <class Visit>
void for_each_element(const sdk::TensorView& tensor, Visit visit) {
  const Layout layout = Layout::of(tensor);
  const bool dense = tensor.dense();
  for (int64_t i = 0, count = layout.count(); i < count; ++i)
    visit(i, dense ? i : layout.offset(i, layout.shape));
}

}  // namespace

Array::Array(const sdk::Call& call, const std::string& input)
    : Array(call.input(input).shape(), call.input(input).type()) {
  const sdk::TensorView tensor = call.input(input);
  const sdk::TypeInfo& info = info_of(type);
  for_each_element(tensor, [&](int64_t i, int64_t offset) {
    values[i] = static_cast<float>(decode(info, load_bits(info, tensor.data(), offset)));
  });
  scales = scales_of(call, tensor);
}

void Array::store(const sdk::Call& call, const std::string& output) const {
  const sdk::TensorView tensor = call.output(output);
  const sdk::TypeInfo& info = info_of(tensor.type());
  const std::vector<float> divisors = scales_of(call, tensor);
  for_each_element(tensor, [&](int64_t i, int64_t offset) {
    store_bits(info, tensor.data(), offset,
               encode(info, divisors.empty() ? values[i] : values[i] / divisors[i]));
  });
}

void add_bias(const sdk::Call& call, const Sizes& shape, Array& y) {
  if (!call.has_input("bias")) return;
  const Array bias(call, "bias");
  const Layout aligned = Layout::dense(shape);
  for (int64_t i = 0; i < std::ssize(y.values); ++i) {
    const int64_t at = aligned.offset(i, y.layout.shape);
    y.values[i] += bias.values[at] * (bias.scales.empty() ? 1 : bias.scales[at]);
  }
}

void store_bias_gradient(const sdk::Call& call, const Sizes& shape, const Array& dy) {
  if (!call.has_output("dbias")) return;
  Array dbias(shape);
  for (int64_t i = 0; i < std::ssize(dy.values); ++i) {
    dbias.values[dbias.layout.offset(i, dy.layout.shape)] +=
        dy.values[i] * (dy.scales.empty() ? 1 : dy.scales[i]);
  }
  dbias.store(call, "dbias");
}

}  // namespace ulpgate::kernels::gpu_model
