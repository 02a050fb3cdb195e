// What the fused kernels share. Their tensors are dense, and they compute in f32.
#pragma once

#include "cuda/fused/op.h"
#include "cuda/rows.cuh"

namespace ulpgate::kernels::cuda {

// A tensor of f32, f16 or bf16.
struct Floats {
  explicit Floats(const sdk::TensorView& tensor) : data{tensor.data(), tensor.type()} {}

  __device__ float operator[](int64_t i) const { return load<float>(data, i); }
  __device__ void set(int64_t i, float value) const { store(data, i, value); }

  Pointer data;
};

// A tensor of i32 that indexes an axis of `size`. As in NumPy, -1 is the last place.
struct Indices {
  Indices(const sdk::TensorView& tensor, int64_t size) : data(tensor.data<int32_t>()), size(size) {}

  __device__ int64_t operator[](int64_t i) const { return data[i] < 0 ? data[i] + size : data[i]; }

  const int32_t* data;
  int64_t size;
};

// A tensor as rows along its last axis.
struct RowShape {
  explicit RowShape(const sdk::TensorView& tensor)
      : rows(Layout::of(tensor).slice(0, tensor.rank() - 1).count()),
        length(tensor.shape().back()) {}

  int64_t rows;
  int64_t length;
};

// Whole warps, as reduce_block needs.
inline unsigned threads_for(int64_t length) {
  return std::clamp<int64_t>(32 * divide_up(length, 32), 32, block_size);
}

// The whole grid shares `count` elements.
template <class Visit>
__device__ void for_each_element(int64_t count, Visit visit) {
  const int64_t first = int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  for (int64_t i = first; i < count; i += int64_t{gridDim.x} * blockDim.x) visit(i);
}

inline unsigned blocks_for_elements(int64_t count) {
  constexpr int elements_per_thread = 4;
  return blocks_for(divide_up(count, block_size * elements_per_thread));
}

// One block shares `length` terms, and each of its threads gets the result.
template <class Combine, class Term>
__device__ float reduce_row(int64_t length, Combine combine, Term term) {
  float value = Combine::neutral;
  for (int64_t i = threadIdx.x; i < length; i += blockDim.x) value = combine(value, term(i));
  return reduce_block(value, combine, true);
}

// By one thread.
inline __device__ float dot(Floats a, int64_t a_start, Floats b, int64_t b_start, int64_t length) {
  float total = 0;
  for (int64_t i = 0; i < length; ++i) total += a[a_start + i] * b[b_start + i];
  return total;
}

}  // namespace ulpgate::kernels::cuda
