#include "reference/rows.h"

#include <algorithm>
#include <mutex>

#include "reference/contraction.h"
#include "support/interrupt.h"
#include "support/parallel.h"

namespace ulpgate {

// Ends a pass over a piece, with that piece's part of a reduction.
struct Rows::Unknown {
  Reduction kind;
  Noisy values;
};

// Finds the reductions of each row when a piece of it is first needed, on any thread.
class LongRows {
 public:
  LongRows(const Context& context, RowLayout layout, RowFormula formula)
      : context_(context),
        layout_(std::move(layout)),
        formula_(std::move(formula)),
        rows_(element_count(layout_.across)) {}

  int64_t pieces() const { return divide_up(element_count(layout_.along), piece_length); }

  Rows piece(int64_t row, int64_t number) {
    const std::scoped_lock lock(rows_[row].mutex);
    while (!rows_[row].is_complete) {
      const std::optional<Rows::Unknown> next = unknown_in(row, 0);
      if (next) rows_[row].known.push_back(reduced(row, next->kind));
      rows_[row].is_complete = !next;
    }
    return piece_so_far(row, number);
  }

 private:
  struct Row {
    std::mutex mutex;
    std::vector<Noisy> known;
    bool is_complete = false;
  };

  Rows piece_so_far(int64_t row, int64_t number) const {
    return {context_, layout_, row, number * piece_length, rows_[row].known};
  }

  std::optional<Rows::Unknown> unknown_in(int64_t row, int64_t number) const {
    throw_if_interrupted();
    try {
      formula_(piece_so_far(row, number));
    } catch (Rows::Unknown& unknown) {
      return std::move(unknown);
    }
    return std::nullopt;
  }

  Noisy reduced(int64_t row, Rows::Reduction kind) const {
    const auto part = [&](int64_t number) { return unknown_in(row, number).value().values; };
    if (kind == Rows::Reduction::sum) return sum_of_pieces(pieces(), part, context_.model);
    const bool picks = kind == Rows::Reduction::pick;
    Noisy found = Noisy::zeros(context_.model.accumulator, picks ? 1 : pieces());
    for (int64_t number = 0; number < pieces(); ++number)
      found.assign(picks ? 0 : number, part(number));
    return picks ? found : maxima(found, 1);
  }

  const Context& context_;
  RowLayout layout_;
  RowFormula formula_;
  std::vector<Row> rows_;
};

namespace {

// Rows are taken in blocks, and blocks in tiles.
constexpr int64_t blocks_per_tile = 32;

Reference by_pieces(const Context& context, const RowLayout& layout, const RowFormula& formula,
                    Indices Rows::*places) {
  const auto rows = std::make_shared<LongRows>(context, layout, formula);
  const int64_t count = element_count(layout.across);
  // Any piece gives the row's own value.
  const int64_t tiles = places == &Rows::numbers ? 1 : rows->pieces();
  return {.tile_count = count * tiles,
          .evaluate =
              [=](int64_t tile, const Sink& sink) {
                const Rows piece = rows->piece(tile / tiles, tile % tiles);
                sink(piece.*places, formula(piece));
              },
          .independent_errors = count,
          .share_before_a_tile = 1 / static_cast<double>(std::max<int64_t>(count, 1))};
}

Reference by_rows(const Context& context, const RowLayout& layout, const RowFormula& formula,
                  Indices Rows::*places) {
  const int64_t count = element_count(layout.across);
  const int64_t length = std::max<int64_t>(element_count(layout.along), 1);
  if (length > longest_whole_row) return by_pieces(context, layout, formula, places);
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
      count(length),
      shape_(layout.shape) {
  find_positions(layout);
}

Rows::Rows(const Context& given, const RowLayout& layout, int64_t row, int64_t first_place,
           const std::vector<Noisy>& known)
    : context(given),
      numbers{row},
      length(element_count(layout.along)),
      first(first_place),
      count(std::min(piece_length, length - first)),
      shape_(layout.shape),
      known_(&known) {
  find_positions(layout);
}

void Rows::find_positions(const RowLayout& layout) {
  const Strides strides = dense_strides(shape_);
  const Indices within = offsets_of_range(first, count, layout.along, strides);
  positions.resize(numbers.size() * count);
  for (int64_t* row = positions.data();
       const int64_t start : offsets(numbers, layout.across, strides)) {
    for_each_index(count,
                   [row, start, from = within.data()](size_t i) { row[i] = start + from[i]; });
    row += count;
  }
}

Noisy Rows::of_whole_row(Reduction kind, const Noisy& values) const {
  if (taken_ == known_->size()) throw Unknown{kind, values};
  return (*known_)[taken_++];
}

Noisy Rows::sum(const Noisy& terms) const {
  return known_ != nullptr ? of_whole_row(Reduction::sum, terms)
                           : sums(terms, numbers.size(), context.model);
}

Noisy Rows::max(const Noisy& values) const {
  Noisy largest = maxima(values, numbers.size());
  return known_ != nullptr ? of_whole_row(Reduction::max, largest) : largest;
}

Noisy Rows::pick(const Noisy& values, const Indices& places) const {
  const auto is_here = [&](int64_t place) { return place >= first && place < first + count; };
  if (known_ != nullptr) {
    return of_whole_row(Reduction::pick,
                        values.gather(is_here(places[0]) ? Indices{places[0] - first} : Indices()));
  }
  Noisy picked = Noisy::zeros(context.model.accumulator, numbers.size());
  for (int64_t i = 0; i < std::ssize(numbers); ++i) {
    if (is_here(places[i])) picked.assign(i, values.gather({i * count + places[i]}));
  }
  return picked;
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
