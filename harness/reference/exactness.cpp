#include "reference/exactness.h"

namespace ulpgate {
namespace {

// All values are multiples of `unit`, a power of two, and none is beyond `largest`.
struct Grid {
  double unit = 0x1p30;
  double largest = 0;
};

// Nothing, and soon, if the values alone take more than f32's digits.
std::optional<Grid> grid_of(const Tensor& tensor) {
  Grid grid;
  for (int64_t first = 0; first < tensor.count(); first += block_elements) {
    for (const double value :
         tensor.load(first, std::min(block_elements, tensor.count() - first))) {
      if (!std::isfinite(value)) return std::nullopt;
      grid.largest = std::max(grid.largest, std::abs(value));
      while (grid.unit >= 0x1p-60 && std::trunc(value / grid.unit) * grid.unit != value)
        grid.unit /= 2;
    }
    if (grid.unit < 0x1p-60 || grid.largest > grid.unit * 0x1p24) return std::nullopt;
  }
  return grid;
}

}  // namespace

bool sums_fit_f32(const Contraction& contraction, int64_t terms) {
  const std::optional<Grid> a = grid_of(contraction.a);
  const std::optional<Grid> b = a ? grid_of(contraction.b) : std::nullopt;
  const std::optional<Grid> bias = b && contraction.bias ? grid_of(*contraction.bias) : Grid();
  return b && bias &&
         static_cast<double>(terms) * a->largest * b->largest + bias->largest <=
             std::min(a->unit * b->unit, bias->unit) * 0x1p24;
}

}  // namespace ulpgate
