#include <array>

#include "cudnn_records.h"

namespace ulpgate::test {
namespace {

// Each product of y = x * w adds to one of the three tensors, given here as x, w, y.
void convolve(const std::array<BoundTensor, 3>& tensors, size_t result,
              const DescriptorRecord& windows, bool tf32) {
  const Layout& x = tensors[0].layout;
  const Layout& w = tensors[1].layout;
  const Layout& y = tensors[2].layout;
  const int64_t outputs_per_group = w.shape[0] / (x.shape[1] / w.shape[1]);
  std::map<int64_t, double> sums;
  for_each_place(tensors[result].layout.shape,
                 [&](const Sizes& at) { sums[offset_of(tensors[result].layout, at)] = 0; });
  Sizes filter = w.shape;
  filter[0] = 1;
  for_each_place(y.shape, [&](const Sizes& out) {
    Sizes in = out;
    for_each_place(filter, [&](const Sizes& tap) {
      in[1] = out[1] / outputs_per_group * w.shape[1] + tap[1];
      for (size_t i = 0; i + 2 < in.size(); ++i) {
        in[2 + i] = out[2 + i] * windows[CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES][i] +
                    tap[2 + i] * windows[CUDNN_ATTR_CONVOLUTION_DILATIONS][i] -
                    windows[CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS][i];
      }
      if (!holds(x, in)) return;
      const std::array at = {offset_of(x, in), offset_of(w, tap) + out[1] * w.strides[0],
                             offset_of(y, out)};
      const auto factor = [&](size_t i) {
        const double value = tensors[i % 3].values.get(at[i % 3]);
        return tf32 ? to_tf32(value) : value;
      };
      sums[at[result]] += factor(result + 1) * factor(result + 2);
    });
  });
  const Values& written = tensors[result].values;
  for (const auto& [offset, sum] : sums) written.set(offset, sum);
}

}  // namespace

void run_convolution(const DescriptorRecord& operation, const DescriptorRecord& pack,
                     bool tensor_cores) {
  const auto run = [&](Key x, Key w, Key y, size_t result, Key windows) {
    const auto tensor = [&](Key key) { return tensor_of(operation.part(key), pack); };
    convolve({tensor(x), tensor(w), tensor(y)}, result, operation.part(windows),
             tensor_cores && tensor(x).values.type == sdk::Type::f32);
  };
  if (operation.type == CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR) {
    run(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W,
        CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y, 2,
        CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC);
  } else if (operation.type == CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR) {
    run(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W,
        CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY, 0,
        CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC);
  } else {
    run(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X,
        CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW,
        CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY, 1,
        CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC);
  }
}

}  // namespace ulpgate::test
