// Finds and packs the operands of a contraction.
#pragma once

#include <array>

#include "noise/panels.h"
#include "reference/contraction.h"

namespace ulpgate {

// Large enough to repay the packing, and fixed, for they decide the order of each sum.
constexpr int64_t tile_rows = 512;
constexpr int64_t tile_columns = 33 * column_multiple;
constexpr int64_t tile_depth = 192;

// Where some loops have got to, in each tensor.
struct Position {
  int64_t a = 0;
  int64_t b = 0;
  int64_t y = 0;
  int64_t bias = 0;
  std::array<int64_t, max_windows> shifts = {};

  void move(const Loop& loop, int64_t turns);
};

using Positions = std::vector<Position>;

int64_t turns_of(const std::vector<Loop>& loops);
// At most `limit` positions of a nest, from its turn `first`, each added to `start`.
Positions positions_of(const std::vector<Loop>& loops, int64_t first, int64_t limit,
                       Position start = {});

// For any tensor but b, whose `offset` in a position this is.
void pack(const Tensor& tensor, int64_t Position::*offset, const Positions& lines,
          const Positions& depth, Panels& panels);

class OperandNoise;

// The rows' positions carry the batch's offsets in a, y and the bias, and the columns' its offset
// in b.
class LoopNest : public Contraction {
 public:
  explicit LoopNest(Contraction contraction);

  // Of a and of b, if it has a zero point: that times the scale, at some of its elements.
  using Shifts = std::function<std::vector<double>(const Indices&)>;
  std::array<Shifts, 2> zero_shifts;
  // Of a and of b, if a matrix unit would take it as it is stored, and scale its sums.
  std::array<const Converted*, 2> scaled_afterwards = {};
  std::shared_ptr<const OperandNoise> operand_noise;  // null if the operands are exact

  // Of the loops over batch, rows and columns, at this element of the output.
  Position position_of(int64_t output_index) const;
  // Negative where there is no term.
  int64_t locate_b(const Position& column, const Position& term) const;
  void pack_b(const Positions& column_positions, const Positions& terms, Panels& panels) const;

 private:
  // A window's offset in b for every sum of shifts, so that packing never divides.
  struct WindowTable {
    int64_t lowest_shift = 0;
    Indices offsets = {};
  };

  std::vector<WindowTable> tables_;
};

}  // namespace ulpgate
