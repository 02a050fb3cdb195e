// softmax, pooling and batch norm, through the functions that cuDNN has for each.
#include <climits>
#include <memory>

#include "cuda/kernels.h"
#include "cudnn/library.h"

namespace ulpgate::kernels::cudnn {
namespace {

using Tensor = std::shared_ptr<cudnnTensorStruct>;

std::vector<int> narrowed(const Sizes& numbers) {
  if (std::ranges::max(numbers) > INT_MAX) throw sdk::Unsupported("cuDNN takes sizes of 32 bits");
  return {numbers.begin(), numbers.end()};
}

Tensor describe(const Layout& layout, Type type) {
  cudnnTensorDescriptor_t created = nullptr;
  ULPGATE_CUDNN(cudnnCreateTensorDescriptor, &created);
  Tensor tensor(created, cudnnDestroyTensorDescriptor);
  ULPGATE_CUDNN(cudnnSetTensorNdDescriptor, created, data_type(type), layout.rank(),
                narrowed(layout.shape).data(), narrowed(layout.strides).data());
  return tensor;
}

// cuDNN refuses a size of 0.
sdk::Kernel do_nothing(const Call& call) {
  call.report("implementation", "empty");
  return [](const Call&) {};
}

const void* one(const Call& call) { return cuda::scaling(call.type(), true); }
const void* zero(const Call& call) { return cuda::scaling(call.type(), false); }

// Dense and in the accumulator's type, as batch norm takes it. Zeros if it is absent.
const void* parameter(const Call& call, const std::string& name) {
  const Array wide =
      cuda::scratch(call, cuda::accumulator_of(call.type()), call.input("scale").shape());
  cuda::copy(cuda::input_if_given(call, name), wide);
  return wide.data.address;
}

}  // namespace

sdk::Kernel plan_softmax(const Call& call) {
  call.require_dense();
  if (call.output().count() == 0) return do_nothing(call);
  const bool logarithm = call.op() == "log_softmax";
  const Tensor rows =
      describe(around_axis(call.output().shape(), call.attributes().integer("axis")), call.type());
  call.report("implementation", logarithm ? "log" : "accurate");
  return [=](const Call& now) {
    ULPGATE_CUDNN(cudnnSoftmaxForward, handle,
                  logarithm ? CUDNN_SOFTMAX_LOG : CUDNN_SOFTMAX_ACCURATE,
                  CUDNN_SOFTMAX_MODE_CHANNEL, one(now), rows.get(), now.input("x").data(),
                  zero(now), rows.get(), now.output().data());
  };
}

sdk::Kernel plan_pooling(const Call& call) {
  if (call.output().count() == 0) return do_nothing(call);
  if (call.input("x").count() == 0) throw sdk::Unsupported("cuDNN cannot pool over pads alone");
  const sdk::Attributes attributes = call.attributes();
  if (std::ranges::max(attributes.integers("dilations")) > 1) {
    throw sdk::Unsupported("cuDNN pools without dilations");
  }
  const bool largest = call.op() == "max_pool";
  const Pooling pooling = to_arguments(
      Pooling{Layout::of(call.input("x")), Layout::of(call.output()),
              attributes.integers("kernel_shape"), attributes.integers("strides"),
              attributes.integers("pads"), !largest && attributes.flag("count_include_pad")});
  const cudnnPoolingMode_t average = pooling.counts_pads
                                         ? CUDNN_POOLING_AVERAGE_COUNT_INCLUDE_PADDING
                                         : CUDNN_POOLING_AVERAGE_COUNT_EXCLUDE_PADDING;
  cudnnPoolingDescriptor_t created = nullptr;
  ULPGATE_CUDNN(cudnnCreatePoolingDescriptor, &created);
  const std::shared_ptr<cudnnPoolingStruct> windows(created, cudnnDestroyPoolingDescriptor);
  ULPGATE_CUDNN(cudnnSetPoolingNdDescriptor, created, largest ? CUDNN_POOLING_MAX : average,
                CUDNN_PROPAGATE_NAN, pooling.window.size(), narrowed(pooling.window).data(),
                narrowed(pooling.pads).data(), narrowed(pooling.strides).data());
  call.report("implementation", largest ? "max" : "average");
  return [windows, x = describe(pooling.x, call.type()),
          y = describe(pooling.y, call.type())](const Call& now) {
    ULPGATE_CUDNN(cudnnPoolingForward, handle, windows.get(), one(now), x.get(),
                  now.input("x").data(), zero(now), y.get(), now.output().data());
  };
}

sdk::Kernel plan_batch_norm(const Call& call) {
  call.require_dense();
  if (call.output().count() == 0) return do_nothing(call);
  const Layout layout = around_axis(call.output().shape(), 1);
  const Tensor image = describe(layout, call.type());
  const Tensor channels =
      describe(Layout::dense({1, layout.shape[1], 1, 1}), cuda::accumulator_of(call.type()));
  const double epsilon = call.attributes().real("epsilon");
  if (call.attributes().flag("training_mode")) {
    call.report("implementation", "spatial:training");
    return [=](const Call& now) {
      ULPGATE_CUDNN(cudnnBatchNormalizationForwardTraining, handle, CUDNN_BATCHNORM_SPATIAL,
                    one(now), zero(now), image.get(), now.input("x").data(), image.get(),
                    now.output().data(), channels.get(), parameter(now, "scale"),
                    parameter(now, "bias"), 1, nullptr, nullptr, epsilon, nullptr, nullptr);
    };
  }
  call.report("implementation", "spatial:inference");
  return [=](const Call& now) {
    ULPGATE_CUDNN(cudnnBatchNormalizationForwardInference, handle, CUDNN_BATCHNORM_SPATIAL,
                  one(now), zero(now), image.get(), now.input("x").data(), image.get(),
                  now.output().data(), channels.get(), parameter(now, "scale"),
                  parameter(now, "bias"), parameter(now, "mean"), parameter(now, "variance"),
                  epsilon);
  };
}

}  // namespace ulpgate::kernels::cudnn
