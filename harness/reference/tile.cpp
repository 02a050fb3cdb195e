#include "reference/tile.h"

#include <algorithm>

#include "noise/tensor_cores.h"
#include "reference/operand_noise.h"
#include "reference/term_by_term.h"
#include "support/loops.h"

namespace ulpgate {
namespace {

// The running totals of one tile, row by row with padding.
class Tile {
 public:
  Tile(const LoopNest& nest, const NoiseModel& model, const Positions& rows,
       const Positions& columns)
      : nest_(nest),
        model_(model),
        rows_(rows),
        columns_(columns),
        padded_rows_(round_up(std::ssize(rows), row_multiple)),
        padded_columns_(round_up(std::ssize(columns), column_multiple)),
        high_(padded_rows_ * padded_columns_),
        low_(model.accumulator == DType::f64 ? high_.size() : 0),
        operand_stats_(padded_rows_, padded_columns_, ordinary_range(model.accumulator)) {}

  void accumulate() {
    Panels a;
    Panels b;
    WholeMultiplier whole;
    for (int64_t first = 0; first < turns_of(nest_.depth); first += tile_depth) {
      const Positions depth = positions_of(nest_.depth, first, tile_depth);
      pack(nest_.a, &Position::a, rows_, depth, a);
      nest_.pack_b(columns_, depth, b);
      if (model_.accumulator == DType::f64) {
        multiply_wide(a, b, high_.data(), low_.data());
      } else if (!model_.exact_sums || !whole.multiply(a, b, high_.data())) {
        multiply(a, b, high_.data());
      }
      if (!model_.exact_sums || model_.summed_in_parts) operand_stats_.add(a, b);
    }
  }

  void emit(const Sink& sink) const {
    const int64_t width = std::ssize(columns_);
    const int64_t rows_per_block = std::max<int64_t>(1, block_elements / width);
    const bool has_unusual = std::ranges::max(operand_stats_.unusual) > 0 || nest_.bias;
    Indices in_y;
    for (const Position& column : columns_) in_y.push_back(column.y);
    SumTotals totals;
    Indices indices;
    for (int64_t first = 0; first < std::ssize(rows_); first += rows_per_block) {
      const int64_t count = std::min(rows_per_block, std::ssize(rows_) - first) * width;
      for (auto* list : {&totals.high, &totals.low, &totals.squares, &totals.terms}) {
        list->resize(count);
      }
      indices.resize(count);
      for (int64_t start = 0, row = first; start < count; start += width, ++row) {
        const int64_t place = row * padded_columns_;
        if (!low_.empty()) std::copy_n(&low_[place], width, &totals.low[start]);
        for_each_index(width, [&, offset = rows_[row].y](size_t column) {
          indices[start + column] = offset + in_y[column];
          totals.high[start + column] = high_[place + column];
          totals.squares[start + column] = operand_stats_.squares[place + column];
          // Exact unless both lines hold zeros, and never too few.
          totals.terms[start + column] = std::min(+operand_stats_.nonzeros[row],
                                                  +operand_stats_.nonzeros[padded_rows_ + column]);
        });
      }
      totals.addends = addends(first, count);
      Noisy sums = TensorCores(model_).widened(sums_from_totals(totals, model_), totals,
                                               turns_of(nest_.depth));
      if (has_unusual) redo_unusual(first, indices, totals.addends, sums);
      sink(indices, sums);
    }
  }

 private:
  std::vector<double> addends(int64_t first_row, int64_t count) const {
    if (!nest_.bias) return std::vector<double>(count);
    Indices in_bias;
    in_bias.reserve(count);
    for (int64_t row = first_row; std::ssize(in_bias) < count; ++row) {
      for (const Position& column : columns_) in_bias.push_back(rows_[row].bias + column.bias);
    }
    return nest_.bias->gather(in_bias);
  }

  void redo_unusual(int64_t first_row, const Indices& indices, const std::vector<double>& added,
                    Noisy& sums) const {
    const OrdinaryRange range = ordinary_range(model_.accumulator);
    for (size_t i = 0, row = first_row; i < indices.size(); ++row) {
      for (size_t column = 0; column < columns_.size(); ++column, ++i) {
        if (operand_stats_.unusual[row] + operand_stats_.unusual[padded_rows_ + column] > 0 ||
            !range.holds(added[i])) {
          sums.assign(i, term_by_term(nest_, model_, indices[i], Witness::no));
        }
      }
    }
  }

  const LoopNest& nest_;
  const NoiseModel& model_;
  const Positions& rows_;
  const Positions& columns_;
  int64_t padded_rows_;
  int64_t padded_columns_;
  std::vector<double> high_;
  std::vector<double> low_;
  OperandStats operand_stats_;
};

}  // namespace

void evaluate_tile(const LoopNest& nest, const NoiseModel& model, const Positions& rows,
                   const Positions& columns, const Sink& sink) {
  Tile tile(nest, model, rows, columns);
  tile.accumulate();
  tile.emit(nest.operand_noise ? nest.operand_noise->added_to(sink, rows, columns) : sink);
}

}  // namespace ulpgate
