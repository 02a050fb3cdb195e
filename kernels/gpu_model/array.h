// Tensors as dense arrays of f32.
#pragma once

#include <utility>

#include "common/layout.h"
#include "gpu_model/multiply.h"

namespace ulpgate::kernels::gpu_model {

struct Array {
  explicit Array(const Sizes& shape, sdk::Type stored_type = sdk::Type::f32)
      : layout(Layout::dense(shape)), type(stored_type), values(layout.count()) {}
  Array(const sdk::Call& call, const std::string& input);

  int64_t size(size_t axis) const { return layout.shape[axis]; }

  // For `offsets(line, put)`, which calls `put(k, offset)` for each term that is not padding.
  template <class Offsets>
  Lines lines(int64_t count, Offsets offsets) const {
    return {count, type, [=, this](int64_t line, std::span<float> out, std::span<float> by) {
              std::ranges::fill(out, 0);
              bool is_first = true;
              offsets(line, [&](int64_t k, int64_t offset) {
                out[k] = values[offset];
                if (scales.empty()) return;
                // A sum may start with padding.
                if (std::exchange(is_first, false)) std::ranges::fill(by, scales[offset]);
                by[k] = scales[offset];
              });
            }};
  }

  // The lines of a matrix that starts at `first`.
  Lines lines(int64_t count, int64_t depth, int64_t first, int64_t line_step, int64_t step) const {
    return lines(count, [=](int64_t line, auto put) {
      for (int64_t k = 0; k < depth; ++k) put(k, first + line * line_step + k * step);
    });
  }

  void store(const sdk::Call& call, const std::string& output) const;

  Layout layout;
  sdk::Type type;
  std::vector<float> values;       // as stored
  std::vector<float> scales = {};  // of each value, if it has any
};

// These are ordinary f32 additions. `shape` is the bias's, with ones that align it with y's axes.
void add_bias(const sdk::Call& call, const Sizes& shape, Array& y);
void store_bias_gradient(const sdk::Call& call, const Sizes& shape, const Array& dy);

}  // namespace ulpgate::kernels::gpu_model
