#pragma once

#include <cudnn.h>

#include "common/layout.h"
#include "values.h"

namespace ulpgate::test {

using kernels::Layout;
using sdk::Sizes;

inline Values values_of(const void* address, cudnnDataType_t type) {
  return {address, type == CUDNN_DATA_DOUBLE  ? sdk::Type::f64
                   : type == CUDNN_DATA_FLOAT ? sdk::Type::f32
                   : type == CUDNN_DATA_INT32 ? sdk::Type::i32
                   : type == CUDNN_DATA_HALF  ? sdk::Type::f16
                                              : sdk::Type::bf16};
}

// Calls `visit` with the coordinates of each element, in row-major order.
template <class Visit>
void for_each_place(const Sizes& shape, Visit visit) {
  Sizes at(shape.size());
  for (int64_t left = Layout::dense(shape).count(); left > 0; --left) {
    visit(at);
    for (size_t axis = at.size(); axis-- > 0;) {
      if (++at[axis] < shape[axis]) break;
      at[axis] = 0;
    }
  }
}

inline int64_t offset_of(const Layout& layout, const Sizes& at) {
  return std::inner_product(at.begin(), at.end(), layout.strides.begin(), int64_t{0});
}

inline bool holds(const Layout& layout, const Sizes& at) {
  return std::ranges::equal(at, layout.shape,
                            [](int64_t i, int64_t size) { return i >= 0 && i < size; });
}

}  // namespace ulpgate::test
