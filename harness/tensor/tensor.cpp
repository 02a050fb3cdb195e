#include "tensor/tensor.h"

#include <algorithm>
#include <cstring>

namespace ulpgate {

Tensor::Tensor(DType dtype, Shape shape) : Tensor(dtype, std::move(shape), nullptr) {
  owned_ = std::make_shared<std::vector<std::byte>>(std::max<int64_t>(count_, 1) * size_of(dtype));
  data_ = owned_->data();
}

Tensor::Tensor(DType dtype, Shape shape, std::byte* data)
    : dtype_(dtype), shape_(std::move(shape)), count_(element_count(shape_)), data_(data) {}

Tensor Tensor::of(DType dtype, Shape shape, std::span<const double> values) {
  Tensor tensor(dtype, std::move(shape));
  tensor.store(0, values);
  return tensor;
}

std::span<std::byte> Tensor::bytes() const {
  return {data_, static_cast<size_t>(count_ * size_of(dtype_))};
}

Tensor Tensor::copy() const {
  Tensor result(dtype_, shape_);
  std::ranges::copy(bytes(), result.data_);
  return result;
}

Tensors copy_of(const Tensors& tensors) {
  Tensors copies;
  for (const auto& [name, tensor] : tensors) copies.emplace(name, tensor.copy());
  return copies;
}

double Tensor::at(int64_t index) const {
  return with_type(dtype_, [&]<class T>(T) { return static_cast<double>(data<T>()[index]); });
}

std::vector<double> Tensor::gather(const Indices& indices) const {
  std::vector<double> values(indices.size());
  with_type(dtype_, [&]<class T>(T) {
    std::transform(indices.begin(), indices.end(), values.begin(),
                   [source = data<T>()](int64_t i) { return static_cast<double>(source[i]); });
  });
  return values;
}

void Tensor::store(int64_t first, std::span<const double> values) const {
  with_type(dtype_, [&]<class T>(T) {
    std::transform(values.begin(), values.end(), data<T>() + first,
                   [](double value) { return static_cast<T>(value); });
  });
}

void for_each_block(int64_t count, const std::function<void(const Indices&)>& visit) {
  constexpr int64_t block = 512;
  for (int64_t first = 0; first < count; first += block) {
    visit(index_range(first, std::min(block, count - first)));
  }
}

void scatter(const Tensor& tensor, const Strides& strides, std::byte* storage) {
  const int64_t size = size_of(tensor.dtype());
  for_each_block(tensor.count(), [&](Indices backwards) {
    for (int64_t& index : backwards) index = tensor.count() - 1 - index;
    const Indices places = offsets(backwards, tensor.shape(), strides);
    for (size_t i = 0; i < places.size(); ++i) {
      std::memcpy(storage + places[i] * size, tensor.data<std::byte>() + backwards[i] * size, size);
    }
  });
}

void gather(const std::byte* storage, const Strides& strides, const Tensor& tensor) {
  const int64_t size = size_of(tensor.dtype());
  for_each_block(tensor.count(), [&](const Indices& indices) {
    const Indices places = offsets(indices, tensor.shape(), strides);
    for (size_t i = 0; i < places.size(); ++i) {
      std::memcpy(tensor.data<std::byte>() + indices[i] * size, storage + places[i] * size, size);
    }
  });
}

}  // namespace ulpgate
