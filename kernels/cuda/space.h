// A nest of loops as one 64-bit index, and the place of each of its points in N arrays.
#pragma once

#include <array>

#include "common/layout.h"

namespace ulpgate::kernels::cuda {

constexpr size_t highest_rank = 12;

constexpr int64_t divide_up(int64_t count, int64_t part) { return (count + part - 1) / part; }

// On one of the `rank` axes that the layout broadcasts to.
inline int64_t broadcast_stride(const Layout& layout, int axis, int rank) {
  const int own = axis - (rank - layout.rank());
  return own < 0 || layout.shape[own] == 1 ? 0 : layout.strides[own];
}

template <size_t N>
class Space {
 public:
  using Offsets = std::array<int64_t, N>;

  // A new innermost loop. One that continues the last is merged with it, to save a division.
  void add(int64_t size, const Offsets& steps) {
    count_ *= size;
    if (size == 1) return;
    bool continues = rank_ > 0;
    for (size_t i = 0; i < N && continues; ++i) {
      continues = axes_[rank_ - 1].steps[i] == steps[i] * size;
    }
    if (continues) size *= axes_[--rank_].size;
    axes_.at(rank_++) = {size, steps};
  }

  // The axis of a shape that all the layouts broadcast to.
  void add(const Sizes& shape, int axis, const std::array<Layout, N>& layouts) {
    Offsets steps{};
    for (size_t i = 0; i < N; ++i) {
      steps[i] = broadcast_stride(layouts[i], axis, static_cast<int>(shape.size()));
    }
    add(shape[axis], steps);
  }

  constexpr int64_t count() const { return count_; }

  constexpr Offsets locate(int64_t index) const {
    Offsets offsets{};
    for (int axis = rank_ - 1; axis >= 0; --axis) {
      const int64_t outer = axis == 0 ? 0 : index / axes_[axis].size;
      const int64_t coordinate = index - outer * axes_[axis].size;
      for (size_t i = 0; i < N; ++i) offsets[i] += coordinate * axes_[axis].steps[i];
      index = outer;
    }
    return offsets;
  }

 private:
  struct Axis {
    int64_t size;
    Offsets steps;
  };

  int64_t count_ = 1;
  int rank_ = 0;
  std::array<Axis, highest_rank> axes_{};
};

}  // namespace ulpgate::kernels::cuda
