#include "reference/rows.h"

#include <algorithm>

#include "reference/contraction.h"
#include "support/parallel.h"

namespace ulpgate {
namespace {

// Rows are taken in blocks, and blocks in tiles.
constexpr int64_t blocks_per_tile = 32;

Reference by_rows(const Context& context, const RowLayout& layout, const RowFormula& formula,
                  Indices Rows::*places) {
  const int64_t count = element_count(layout.across);
  const int64_t length = std::max<int64_t>(element_count(layout.along), 1);
  const int64_t block = divide_up(block_elements, length);
  const int64_t tile_rows = divide_up(block_elements * blocks_per_tile, length);
  return {.tile_count = divide_up(count, tile_rows),
          .evaluate =
              [=, &context](int64_t tile, const Sink& sink) {
                const int64_t end = std::min(count, (tile + 1) * tile_rows);
                for (int64_t first = tile * tile_rows; first < end; first += block) {
                  const Rows rows(context, layout,
                                  index_range(first, std::min(block, end - first)));
                  sink(rows.*places, formula(rows));
                }
              },
          .independent_errors = count};
}

}  // namespace

Axes broadcast_axes(const Shape& part, const Shape& shape) {
  const int64_t added = std::ssize(shape) - std::ssize(part);
  Axes axes;
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    if (axis < added || part[axis - added] == 1) axes.push_back(axis);
  }
  return axes;
}

RowLayout::RowLayout(const Shape& whole, const Axes& axes)
    : shape(whole), across(whole), along(whole.size(), 1) {
  for (const int64_t axis : axes) std::swap(across[axis], along[axis]);
}

Rows::Rows(const Context& given, const RowLayout& layout, Indices row_numbers)
    : context(given),
      numbers(std::move(row_numbers)),
      length(element_count(layout.along)),
      shape_(layout.shape) {
  const Strides strides = dense_strides(shape_);
  const Indices within = offsets(index_range(0, length), layout.along, strides);
  positions.reserve(numbers.size() * length);
  for (const int64_t start : offsets(numbers, layout.across, strides)) {
    for (const int64_t offset : within) positions.push_back(start + offset);
  }
}

Reference per_element(const Context& context, const RowLayout& layout, const RowFormula& formula) {
  if (element_count(layout.shape) == 0) return {};
  return by_rows(context, layout, formula, &Rows::positions);
}

Reference per_row(const Context& context, const RowLayout& layout, const RowFormula& formula) {
  return by_rows(context, layout, formula, &Rows::numbers);
}

Noisy of_each_row(const Context& context, const RowLayout& layout, const RowFormula& formula) {
  const Reference reference = per_row(context, layout, formula);
  Noisy whole = Noisy::zeros(context.model.accumulator, element_count(layout.across));
  parallel_for(reference.tile_count, [&](int64_t tile) {
    reference.evaluate(tile, [&](const Indices& numbers, const Noisy& values) {
      whole.assign(numbers.front(), values);
    });
  });
  return whole;
}

Reference row_sums(const Context& context, const std::string& input, const Axes& axes) {
  const RowLayout layout(context.problem.shape(input), axes);
  const Strides in_input = dense_strides(layout.shape);
  const Strides in_output = dense_strides(layout.across);
  Contraction nest = {Tensor::of(DType::f32, {}, std::vector{1.0}), context.inputs.at(input)};
  for (size_t axis = 0; axis < layout.shape.size(); ++axis) {
    nest.columns.push_back({layout.across[axis], 0, in_input[axis], in_output[axis]});
    nest.depth.push_back({layout.along[axis], 0, in_input[axis]});
  }
  nest.is_plain_sum = true;
  return contraction_reference(std::move(nest), context);
}

}  // namespace ulpgate
