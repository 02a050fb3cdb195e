// Shapes with strides, as libraries take them.
#pragma once

#include <algorithm>
#include <functional>
#include <numeric>
#include <ulpgate/call.hpp>

namespace ulpgate::kernels {

using sdk::Sizes;

struct Layout {
  Sizes shape;
  Sizes strides;

  static Layout of(const sdk::TensorView& tensor) { return {tensor.shape(), tensor.strides()}; }

  static Layout dense(const Sizes& shape) {
    Layout layout;
    for (auto size = shape.rbegin(); size != shape.rend(); ++size) {
      layout = layout.with_axis(0);
      layout.shape[0] = *size;
    }
    return layout;
  }

  int rank() const { return static_cast<int>(shape.size()); }

  int64_t count() const {
    return std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies());
  }

  // A new axis of size 1, which steps over all those after it. The others keep their strides.
  Layout with_axis(int position) const {
    int64_t stride = 1;
    for (int axis = position; axis < rank(); ++axis) {
      stride = std::max(stride, std::max<int64_t>(shape[axis], 1) * strides[axis]);
    }
    Layout result = *this;
    result.shape.insert(result.shape.begin() + position, 1);
    result.strides.insert(result.strides.begin() + position, stride);
    return result;
  }

  // With leading axes of size 1, as broadcasting adds them.
  Layout with_rank(int wanted) const {
    Layout result = *this;
    while (result.rank() < wanted) result = result.with_axis(0);
    return result;
  }

  Layout swapped(int one, int other) const {
    Layout result = *this;
    std::swap(result.shape[one], result.shape[other]);
    std::swap(result.strides[one], result.strides[other]);
    return result;
  }

  Layout transposed() const { return swapped(rank() - 2, rank() - 1); }

  // The axis as two: [parts, size / parts].
  Layout split(int axis, int64_t parts) const {
    Layout result = with_axis(axis);
    result.shape[axis] = parts;
    result.shape[axis + 1] /= parts;
    result.strides[axis] = std::max<int64_t>(result.shape[axis + 1], 1) * strides[axis];
    return result;
  }

  // The axes from `first` up to `last`.
  Layout slice(int first, int last) const {
    return {{shape.begin() + first, shape.begin() + last},
            {strides.begin() + first, strides.begin() + last}};
  }

  // Where the element lies that broadcasts to the row-major position `index` of `space`.
  int64_t offset(int64_t index, const Sizes& space) const {
    int64_t offset = 0;
    auto size = space.rbegin();
    for (int axis = rank(); axis-- > 0; index /= *size++) {
      if (shape[axis] > 1) offset += index % *size * strides[axis];
    }
    return offset;
  }
};

// Of the axes after the batch and the channels.
inline int64_t spatial_count(const Sizes& shape) {
  return Layout::dense({shape.begin() + 2, shape.end()}).count();
}

}  // namespace ulpgate::kernels
