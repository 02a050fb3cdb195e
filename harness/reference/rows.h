// References that sum or compare along some axes. A row is the elements that differ only on those.
#pragma once

#include "reference/reference.h"

namespace ulpgate {

using Axes = std::vector<int64_t>;

// The axes of `shape` over which `part` is broadcast.
Axes broadcast_axes(const Shape& part, const Shape& shape);

struct RowLayout {
  RowLayout(const Shape& whole, const Axes& axes);

  Shape shape;
  Shape across;  // the shape with size 1 on the axes: one element for each row
  Shape along;   // and with size 1 on all others: one row
};

// Some whole rows, one after another. What has one value a row broadcasts over them.
class Rows {
 public:
  Rows(const Context& given, const RowLayout& layout, Indices row_numbers);

  Noisy load(const std::string& input) const {
    return context.load_broadcast(input, positions, shape_);
  }
  // An input that has one value a row.
  Noisy load_per_row(const std::string& input) const { return context.load(input, numbers); }
  Noisy sum(const Noisy& terms) const { return sums(terms, numbers.size(), context.model); }
  Noisy mean(const Noisy& terms) const { return 1.0L / length * sum(terms); }
  Noisy max(const Noisy& values) const { return maxima(values, numbers.size()); }

  const Context& context;
  Indices numbers;
  int64_t length;
  Indices positions;  // of the elements, in the whole tensor

 private:
  const Shape& shape_;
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
