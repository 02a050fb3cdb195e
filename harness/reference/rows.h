// References that sum or compare along some axes. A row is the elements that differ only on those.
//
// A formula is written for whole rows. A long row would take gigabytes that way, so its formula is
// run on one piece after another instead. The first pass ends, for each piece, at the formula's
// first sum or maximum, which the pieces then make together. The next pass is given that, and gets
// as far as the second. Once all are known, any piece can be computed alone.
#pragma once

#include "reference/reference.h"

namespace ulpgate {

using Axes = std::vector<int64_t>;

// Up to here, computing a row twice would cost more than holding it.
constexpr int64_t longest_whole_row = 1 << 17;
constexpr int64_t piece_length = 1 << 13;

// The axes of `shape` over which `part` is broadcast.
Axes broadcast_axes(const Shape& part, const Shape& shape);

struct RowLayout {
  RowLayout(const Shape& whole, const Axes& axes);

  Shape shape;
  Shape across;  // the shape with size 1 on the axes: one element for each row
  Shape along;   // and with size 1 on all others: one row
};

// Some whole rows, one after another, or a piece of a long one. What has one value a row broadcasts
// over them.
class Rows {
 public:
  Rows(const Context& given, const RowLayout& layout, Indices row_numbers);
  // `known` has the row's sums and maxima so far, in the order in which the formula takes them.
  Rows(const Context& given, const RowLayout& layout, int64_t row, int64_t first_place,
       const std::vector<Noisy>& known);

  Noisy load(const std::string& input) const {
    return context.load_broadcast(input, positions, shape_);
  }
  // An input that has one value a row.
  Noisy load_per_row(const std::string& input) const { return context.load(input, numbers); }
  Noisy sum(const Noisy& terms) const;
  Noisy mean(const Noisy& terms) const { return 1.0L / length * sum(terms); }
  Noisy max(const Noisy& values) const;
  // The value at one place of each row, or 0 where that is negative.
  Noisy pick(const Noisy& values, const Indices& places) const;

  const Context& context;
  Indices numbers;
  int64_t length;  // of a whole row
  // The places of each row that are here.
  int64_t first = 0;
  int64_t count;
  Indices positions;  // of the elements, in the whole tensor

 private:
  enum class Reduction { sum, max, pick };
  struct Unknown;
  friend class LongRows;

  void find_positions(const RowLayout& layout);
  Noisy of_whole_row(Reduction kind, const Noisy& values) const;

  const Shape& shape_;
  const std::vector<Noisy>* known_ = nullptr;
  mutable size_t taken_ = 0;
};

using RowFormula = std::function<Noisy(const Rows&)>;

// For an output with a value for each element, and for one with a value for each row.
Reference per_element(const Context& context, const RowLayout& layout, const RowFormula& formula);
Reference per_row(const Context& context, const RowLayout& layout, const RowFormula& formula);

// The value of each row, for a reference that builds on them.
Noisy of_each_row(const Context& context, const RowLayout& layout, const RowFormula& formula);

// The plain sums of an input's rows, which may be of any length.
Reference row_sums(const Context& context, const std::string& input, const Axes& axes);

}  // namespace ulpgate
