// cuDNN's softmax, pooling and batch norm. The descriptors and the shape rules are the real ones.
#include <array>
#include <utility>

#include "cudnn_values.h"

namespace {

using namespace ulpgate::test;
using Numbers = std::array<int, CUDNN_DIM_MAX>;

struct Tensor {
  Tensor(cudnnTensorDescriptor_t descriptor, const void* address) {
    cudnnDataType_t type{};
    int rank = 0;
    Numbers shape{};
    Numbers strides{};
    cudnnGetTensorNdDescriptor(descriptor, CUDNN_DIM_MAX, &type, &rank, shape.data(),
                               strides.data());
    layout = {{shape.begin(), shape.begin() + rank}, {strides.begin(), strides.begin() + rank}};
    values = values_of(address, type);
  }

  double operator[](const Sizes& at) const { return values.get(offset_of(layout, at)); }

  Layout layout;
  Values values{};
};

// Without a mean and a variance, it measures them.
cudnnStatus_t normalize(const void* alpha, const void* beta, cudnnTensorDescriptor_t image,
                        const void* from, void* to, cudnnTensorDescriptor_t channels,
                        const void* scale, const void* bias, const void* mean, const void* variance,
                        double epsilon) {
  cudnnTensorDescriptor_t derived = nullptr;
  cudnnCreateTensorDescriptor(&derived);
  cudnnDeriveBNTensorDescriptor(derived, image, CUDNN_BATCHNORM_SPATIAL);
  const Tensor expected(derived, nullptr);
  cudnnDestroyTensorDescriptor(derived);
  const Tensor given(channels, nullptr);
  if (given.layout.shape != expected.layout.shape || given.values.type != expected.values.type) {
    return CUDNN_STATUS_BAD_PARAM;
  }
  const Tensor x(image, from);
  const Tensor y(image, to);
  Sizes plane = x.layout.shape;
  plane[1] = 1;
  for (int64_t channel = 0; channel < x.layout.shape[1]; ++channel) {
    std::vector<int64_t> offsets;
    for_each_place(plane, [&](const Sizes& at) {
      offsets.push_back(offset_of(x.layout, at) + channel * x.layout.strides[1]);
    });
    const auto parameter = [&](const void* of) { return Tensor(channels, of).values.get(channel); };
    const auto moment = [&](double centre, int power) {
      double sum = 0;
      for (const int64_t at : offsets) sum += std::pow(x.values.get(at) - centre, power);
      return sum / static_cast<double>(offsets.size());
    };
    const double centre = mean != nullptr ? parameter(mean) : moment(0, 1);
    const double spread = variance != nullptr ? parameter(variance) : moment(centre, 2);
    const double factor = parameter(scale) / std::sqrt(spread + epsilon);
    for (const int64_t at : offsets) {
      y.values.blend(at, (x.values.get(at) - centre) * factor + parameter(bias), alpha, beta);
    }
  }
  return CUDNN_STATUS_SUCCESS;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): these are NVIDIA's names.
cudnnStatus_t cudnnSoftmaxForward(cudnnHandle_t, cudnnSoftmaxAlgorithm_t algorithm,
                                  cudnnSoftmaxMode_t mode, const void* alpha,
                                  cudnnTensorDescriptor_t x_layout, const void* from,
                                  const void* beta, cudnnTensorDescriptor_t y_layout, void* to) {
  if (mode != CUDNN_SOFTMAX_MODE_CHANNEL) return CUDNN_STATUS_NOT_SUPPORTED;
  const Tensor x(x_layout, from);
  const Tensor y(y_layout, to);
  Sizes rows = x.layout.shape;
  const int64_t length = std::exchange(rows[1], 1);
  for_each_place(rows, [&](Sizes at) {
    double largest = -INFINITY;
    double total = 0;
    for (at[1] = 0; at[1] < length; ++at[1]) largest = std::max(largest, x[at]);
    for (at[1] = 0; at[1] < length; ++at[1]) total += std::exp(x[at] - largest);
    for (at[1] = 0; at[1] < length; ++at[1]) {
      const double shifted = x[at] - largest;
      y.values.blend(
          offset_of(y.layout, at),
          algorithm == CUDNN_SOFTMAX_LOG ? shifted - std::log(total) : std::exp(shifted) / total,
          alpha, beta);
    }
  });
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnPoolingForward(cudnnHandle_t, cudnnPoolingDescriptor_t pooling,
                                  const void* alpha, cudnnTensorDescriptor_t x_layout,
                                  const void* from, const void* beta,
                                  cudnnTensorDescriptor_t y_layout, void* to) {
  const Tensor x(x_layout, from);
  const Tensor y(y_layout, to);
  Numbers shape{};
  cudnnGetPoolingNdForwardOutputDim(pooling, x_layout, x.layout.rank(), shape.data());
  if (Sizes(shape.begin(), shape.begin() + x.layout.rank()) != y.layout.shape) {
    return CUDNN_STATUS_BAD_PARAM;
  }
  cudnnPoolingMode_t mode{};
  cudnnNanPropagation_t nans{};
  int rank = 0;
  Numbers window{};
  Numbers pads{};
  Numbers strides{};
  cudnnGetPoolingNdDescriptor(pooling, x.layout.rank() - 2, &mode, &nans, &rank, window.data(),
                              pads.data(), strides.data());
  for_each_place(y.layout.shape, [&](const Sizes& out) {
    // As users of the real library have seen it.
    double largest = -info_of(x.values.type).largest;
    double sum = 0;
    double count = 0;
    Sizes in = out;
    for_each_place({window.begin(), window.begin() + rank}, [&](const Sizes& tap) {
      for (int i = 0; i < rank; ++i) in[2 + i] = out[2 + i] * strides[i] + tap[i] - pads[i];
      if (mode == CUDNN_POOLING_AVERAGE_COUNT_INCLUDE_PADDING || holds(x.layout, in)) ++count;
      if (!holds(x.layout, in)) return;
      if (x[in] > largest || (nans == CUDNN_PROPAGATE_NAN && std::isnan(x[in]))) largest = x[in];
      sum += x[in];
    });
    y.values.blend(offset_of(y.layout, out), mode == CUDNN_POOLING_MAX ? largest : sum / count,
                   alpha, beta);
  });
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBatchNormalizationForwardTraining(cudnnHandle_t, cudnnBatchNormMode_t,
                                                     const void* alpha, const void* beta,
                                                     cudnnTensorDescriptor_t image, const void* x,
                                                     cudnnTensorDescriptor_t, void* y,
                                                     cudnnTensorDescriptor_t channels,
                                                     const void* scale, const void* bias, double,
                                                     void*, void*, double epsilon, void*, void*) {
  return normalize(alpha, beta, image, x, y, channels, scale, bias, nullptr, nullptr, epsilon);
}

cudnnStatus_t cudnnBatchNormalizationForwardInference(
    cudnnHandle_t, cudnnBatchNormMode_t, const void* alpha, const void* beta,
    cudnnTensorDescriptor_t image, const void* x, cudnnTensorDescriptor_t, void* y,
    cudnnTensorDescriptor_t channels, const void* scale, const void* bias, const void* mean,
    const void* variance, double epsilon) {
  return normalize(alpha, beta, image, x, y, channels, scale, bias, mean, variance, epsilon);
}
// NOLINTEND(readability-identifier-naming)
