#include "ops/contraction.h"

#include <algorithm>
#include <array>

#include "noise/panels.h"

namespace ulpgate {
namespace {

// Large enough to repay the packing, and fixed, for they decide the order of each sum.
constexpr int64_t tile_rows = 512;
constexpr int64_t tile_columns = 22 * Panels::column_multiple;
constexpr int64_t tile_depth = 192;
// Small matrices share a tile, up to about this many products.
constexpr int64_t tile_work = int64_t{1} << 24;
// Any offset plus this, once for each window, is negative.
constexpr int64_t outside = -(int64_t{1} << 60);

// Where some loops have got to, in each tensor.
struct Position {
  int64_t a = 0;
  int64_t b = 0;
  int64_t y = 0;
  int64_t bias = 0;
  std::array<int64_t, max_windows> shifts = {};

  void move(const Loop& loop, int64_t turns) {
    a += turns * loop.a;
    b += turns * loop.b;
    y += turns * loop.y;
    bias += turns * loop.bias;
    shifts[loop.window] += turns * loop.shift;
  }
};

using Positions = std::vector<Position>;

int64_t turns_of(const std::vector<Loop>& loops) {
  int64_t turns = 1;
  for (const Loop& loop : loops) turns *= loop.size;
  return turns;
}

// At most `limit` positions of a nest, from its turn `first`, each added to `start`.
Positions walk(const std::vector<Loop>& loops, int64_t first, int64_t limit, Position start = {}) {
  Positions positions(std::min(limit, turns_of(loops) - first));
  if (positions.empty()) return positions;
  std::vector<int64_t> counters(loops.size());
  for (size_t i = loops.size(); i-- > 0; first /= loops[i].size) {
    counters[i] = first % loops[i].size;
    start.move(loops[i], counters[i]);
  }
  for (Position& position : positions) {
    position = start;
    for (size_t i = loops.size(); i-- > 0;) {
      start.move(loops[i], 1);
      if (++counters[i] < loops[i].size) break;
      start.move(loops[i], -std::exchange(counters[i], 0));
    }
  }
  return positions;
}

// A window's offset in b for every sum of shifts, so that packing never divides.
class WindowTable {
 public:
  WindowTable(const Contraction& nest, size_t index) {
    int64_t highest = 0;
    for (const std::vector<Loop>* loops : {&nest.columns, &nest.depth}) {
      for (const Loop& loop : *loops) {
        if (loop.window == index)
          (loop.shift < 0 ? lowest_ : highest) += loop.shift * (loop.size - 1);
      }
    }
    const Window& window = nest.windows[index];
    for (int64_t at = window.origin + lowest_; at <= window.origin + highest; ++at) {
      const bool inside = at >= 0 && at % window.divisor == 0 && at / window.divisor < window.size;
      offsets_.push_back(inside ? at / window.divisor * window.step : outside);
    }
  }

  int64_t operator[](int64_t shift) const { return offsets_[shift - lowest_]; }

 private:
  int64_t lowest_ = 0;
  std::vector<int64_t> offsets_;
};

// The running totals of one tile, row by row with padding.
struct Tile {
  Tile(Positions row_positions, Positions column_positions, const NoiseModel& model)
      : rows(std::move(row_positions)),
        columns(std::move(column_positions)),
        padded_rows(divide_up(std::ssize(rows), Panels::width) * Panels::width),
        padded_columns(divide_up(std::ssize(columns), Panels::column_multiple) *
                       Panels::column_multiple),
        high(padded_rows * padded_columns),
        low(model.dtype == DType::f64 ? high.size() : 0),
        squares(high.size()),
        nonzeros(padded_rows + padded_columns),
        unusual(nonzeros.size()) {}

  Positions rows;
  Positions columns;
  int64_t padded_rows;
  int64_t padded_columns;
  std::vector<double> high;
  std::vector<double> low;
  std::vector<double> squares;
  // Counts for each row, then for each column.
  std::vector<double> nonzeros;
  std::vector<double> unusual;
};

template <class Locate>
void pack(const Tensor& tensor, const Positions& lines, const Positions& depth, Locate locate,
          Panels& panels) {
  panels.depth = std::ssize(depth);
  panels.values.resize(panels.lines * panels.depth);
  with_type(tensor.dtype(), [&]<class T>(T) {
    const T* source = tensor.data<T>();
    double* packed = panels.values.data();
    for (int64_t first = 0; first < panels.lines; first += Panels::width) {
      const int64_t count = std::clamp<int64_t>(std::ssize(lines) - first, 0, Panels::width);
      if (count < Panels::width) std::fill_n(packed, Panels::width * panels.depth, 0);
      for (const Position& term : depth) {
        for (int64_t line = 0; line < count; ++line) {
          const int64_t offset = locate(lines[first + line], term);
          packed[line] = offset < 0 ? 0 : static_cast<double>(source[offset]);
        }
        packed += Panels::width;
      }
    }
  });
}

class Evaluator {
 public:
  Evaluator(Contraction contraction, NoiseModel model)
      : nest_(std::move(contraction)),
        model_(std::move(model)),
        batches_(turns_of(nest_.batch)),
        row_tiles_(divide_up(turns_of(nest_.rows), tile_rows)),
        column_tiles_(divide_up(turns_of(nest_.columns), tile_columns)) {
    if (batches_ * row_tiles_ * column_tiles_ == 0) return;
    if (row_tiles_ * column_tiles_ == 1) {
      const int64_t area = (turns_of(nest_.rows) + Panels::width) *
                           (turns_of(nest_.columns) + Panels::column_multiple);
      batches_per_tile_ = std::max<int64_t>(1, tile_work / area / (turns_of(nest_.depth) + 64));
    }
    if (turns_of(nest_.depth) == 0) return;
    for (size_t i = 0; i < nest_.windows.size(); ++i) windows_.emplace_back(nest_, i);
  }

  int64_t tile_count() const {
    return divide_up(batches_, batches_per_tile_) * row_tiles_ * column_tiles_;
  }

  void evaluate(int64_t index, const Sink& sink) const {
    const int64_t first_column = index % column_tiles_ * tile_columns;
    const int64_t first_row = index / column_tiles_ % row_tiles_ * tile_rows;
    const int64_t first_batch = index / column_tiles_ / row_tiles_ * batches_per_tile_;
    for (const Position& batch : walk(nest_.batch, first_batch, batches_per_tile_)) {
      // The rows carry the batch's offsets in a, y and the bias, and the columns its offset in b.
      Tile tile(walk(nest_.rows, first_row, tile_rows, batch),
                walk(nest_.columns, first_column, tile_columns, {.b = batch.b}), model_);
      accumulate(tile);
      emit(tile, sink);
    }
  }

  Noisy term_by_term(int64_t output_index, Witness witness) const {
    Position at;
    for (const std::vector<Loop>* loops : {&nest_.batch, &nest_.rows, &nest_.columns}) {
      for (const Loop& loop : *loops) {
        if (loop.size > 1) at.move(loop, output_index / loop.y % loop.size);
      }
    }
    std::vector<double> a;
    std::vector<double> b;
    // Padding is zeros to some kernels and absent to others, which differ at an infinity or NaN.
    bool open = false;
    constexpr int64_t block = 4096;
    for (int64_t first = 0; first < turns_of(nest_.depth); first += block) {
      Indices in_a;
      Indices in_b;
      for (const Position& term : walk(nest_.depth, first, block)) {
        const int64_t offset = locate_b(at, term);
        if (offset >= 0) {
          in_a.push_back(at.a + term.a);
          in_b.push_back(offset);
        } else {
          open = open || !std::isfinite(nest_.a.at(at.a + term.a));
        }
      }
      std::ranges::copy(nest_.a.gather(in_a), std::back_inserter(a));
      std::ranges::copy(nest_.b.gather(in_b), std::back_inserter(b));
    }
    const Noisy sum =
        sum_of_products(a, b, nest_.bias ? nest_.bias->at(at.bias) : 0, model_, witness);
    return open ? sum.open() : sum;
  }

 private:
  int64_t locate_b(const Position& column, const Position& term) const {
    int64_t offset = column.b + term.b;
    for (size_t i = 0; i < windows_.size(); ++i) {
      offset += windows_[i][column.shifts[i] + term.shifts[i]];
    }
    return offset;
  }

  void accumulate(Tile& tile) const {
    Panels a = {tile.padded_rows, 0, {}};
    Panels b = {tile.padded_columns, 0, {}};
    for (int64_t first = 0; first < turns_of(nest_.depth); first += tile_depth) {
      const Positions depth = walk(nest_.depth, first, tile_depth);
      pack(
          nest_.a, tile.rows, depth, [](auto& row, auto& term) { return row.a + term.a; }, a);
      if (windows_.empty()) {
        pack(
            nest_.b, tile.columns, depth, [](auto& at, auto& term) { return at.b + term.b; }, b);
      } else {
        pack(
            nest_.b, tile.columns, depth, [&](auto& at, auto& term) { return locate_b(at, term); },
            b);
      }
      if (model_.dtype == DType::f64) {
        multiply_wide(a, b, tile.high.data(), tile.low.data());
      } else {
        multiply(a, b, tile.high.data());
      }
      if (model_.exact_sums && !model_.summed_in_parts) continue;
      const OrdinaryRange range = ordinary_range(model_.dtype);
      count_and_square(a, range, tile.nonzeros.data(), tile.unusual.data());
      count_and_square(b, range, &tile.nonzeros[a.lines], &tile.unusual[a.lines]);
      multiply(a, b, tile.squares.data());
    }
  }

  void emit(const Tile& tile, const Sink& sink) const {
    const int64_t width = std::ssize(tile.columns);
    const int64_t rows_per_block = std::max<int64_t>(1, 512 / width);
    const OrdinaryRange range = ordinary_range(model_.dtype);
    SumTotals totals;
    Indices indices;
    Indices in_bias;
    std::vector<double> unusual;
    for (int64_t first = 0; first < std::ssize(tile.rows); first += rows_per_block) {
      const int64_t count = std::min(rows_per_block, std::ssize(tile.rows) - first) * width;
      for (auto* list : {&totals.high, &totals.low, &totals.squares, &totals.terms, &unusual}) {
        list->resize(count);
      }
      indices.resize(count);
      in_bias.resize(count);
      for (int64_t start = 0, row = first; start < count; start += width, ++row) {
        const int64_t place = row * tile.padded_columns;
        std::copy_n(&tile.high[place], width, &totals.high[start]);
        std::copy_n(&tile.squares[place], width, &totals.squares[start]);
        if (!tile.low.empty()) std::copy_n(&tile.low[place], width, &totals.low[start]);
        for (int64_t column = 0; column < width; ++column) {
          const int64_t line = tile.padded_rows + column;
          indices[start + column] = tile.rows[row].y + tile.columns[column].y;
          in_bias[start + column] = tile.rows[row].bias + tile.columns[column].bias;
          // Exact unless both lines hold zeros, and never too few.
          totals.terms[start + column] = std::min(tile.nonzeros[row], tile.nonzeros[line]);
          unusual[start + column] = tile.unusual[row] + tile.unusual[line];
        }
      }
      totals.addends = nest_.bias ? nest_.bias->gather(in_bias) : std::vector<double>(count);
      Noisy sums = sums_from_totals(totals, model_);
      for (int64_t i = 0; i < count; ++i) {
        if (unusual[i] > 0 || !range.holds(totals.addends[i])) {
          sums.assign(i, term_by_term(indices[i], Witness::no));
        }
      }
      sink(indices, sums);
    }
  }

  Contraction nest_;
  NoiseModel model_;
  int64_t batches_;
  int64_t row_tiles_;
  int64_t column_tiles_;
  int64_t batches_per_tile_ = 1;
  std::vector<WindowTable> windows_;
};

}  // namespace

Reference contraction_reference(Contraction contraction, const NoiseModel& model) {
  const auto evaluator = std::make_shared<const Evaluator>(std::move(contraction), model);
  return {evaluator->tile_count(),
          [evaluator](int64_t tile, const Sink& sink) { evaluator->evaluate(tile, sink); },
          [evaluator, dtype = model.dtype](const Indices& indices) {
            Noisy sums = Noisy::zeros(dtype, indices.size());
            for (size_t i = 0; i < indices.size(); ++i) {
              sums.assign(i, evaluator->term_by_term(indices[i], Witness::yes));
            }
            return sums;
          }};
}

}  // namespace ulpgate
