#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "tensor/dtype.h"
#include "tensor/shape.h"

namespace ulpgate {

// A handle to dense, row-major values; copies share them. Strides exist only where tensors are
// handed to a kernel.
class Tensor {
 public:
  // Owns new, zeroed storage.
  Tensor(DType dtype, Shape shape);
  // Views storage that outlives it.
  Tensor(DType dtype, Shape shape, std::byte* data);
  static Tensor of(DType dtype, Shape shape, std::span<const double> values);

  DType dtype() const { return dtype_; }
  const Shape& shape() const { return shape_; }
  int64_t count() const { return count_; }
  std::span<std::byte> bytes() const;

  template <class T>
  T* data() const {
    return reinterpret_cast<T*>(data_);
  }

  // With storage of its own.
  Tensor copy() const;
  // Changes the values from `first` on, on any thread. They must then be values of the new type.
  using Map = std::function<void(int64_t first, std::span<double> values)>;
  // Its values are made from these each time that they are read, so it takes no memory. It has no
  // `data` or `bytes` of its own, and cannot be written.
  Tensor mapped(DType dtype, Map map) const;
  bool is_mapped() const { return mapping_ != nullptr; }
  // The same values in the same order.
  Tensor reshaped(Shape shape) const;
  // The same bytes, as another type of their size.
  Tensor viewed_as(DType dtype) const;

  double at(int64_t index) const;
  std::vector<double> gather(const Indices& indices) const;
  std::vector<double> load(int64_t first, int64_t count) const;
  // Rounds each value to the tensor's type.
  void store(int64_t first, std::span<const double> values) const;

 private:
  struct Mapping;

  DType dtype_;
  Shape shape_;
  int64_t count_;
  std::shared_ptr<std::byte> owned_;
  std::byte* data_;
  std::shared_ptr<const Mapping> mapping_;
};

double largest_magnitude(const Tensor& tensor);
// How many different values it has, if a sample shows few. Otherwise its count.
int64_t few_distinct_values(const Tensor& tensor);

using Tensors = std::map<std::string, Tensor>;

Tensors copy_of(const Tensors& tensors);
// Into tensors of the same names, types and shapes.
void copy_into(const Tensors& targets, const Tensors& sources);

// A few arrays of so many doubles fit in the first-level cache.
constexpr int64_t block_elements = 512;

// Cuts [first, end) into blocks, and calls visit(first, count) for each.
void for_each_block(int64_t first, int64_t end, const std::function<void(int64_t, int64_t)>& visit);

// Copies to and from strided storage, in which four-bit values are packed. Where elements overlap,
// the first one's value stays.
void scatter(const Tensor& tensor, const Strides& strides, std::byte* storage);
void gather(const std::byte* storage, const Strides& strides, const Tensor& tensor);

}  // namespace ulpgate
