#pragma once

#include "faulty/array.h"

namespace ulpgate::kernels::faulty {

// The positions of the elements that differ only on some axes.
using Row = std::vector<int64_t>;

inline std::vector<Row> rows_of(const Sizes& shape, const Sizes& axes) {
  Sizes across = shape;
  for (const int64_t axis : axes) across[axis] = 1;
  const Layout layout = Layout::dense(across);
  std::vector<Row> rows(layout.count());
  for (int64_t i = 0, count = Layout::dense(shape).count(); i < count; ++i)
    rows[layout.offset(i, shape)].push_back(i);
  return rows;
}

// The function's value for each position of the row.
template <class Function>
Reals over(const Row& row, Function function) {
  Reals values;
  for (const int64_t i : row) values.push_back(function(i));
  return values;
}

inline Reals values_in(const Array& array, const Row& row) {
  return over(row, [&](int64_t i) { return array[i]; });
}

Real mean(const Reals& terms);

// Whether exp(x - shift) may be exp2(x log2(e) - shift log2(e)), which is useless for a huge shift.
inline bool may_scale_first(Real shift) { return std::abs(shift.value) < 0x1p19; }

// exp(x - shift) for each x, and their sum.
struct Powers {
  explicit Powers(const Reals& logits);

  Real shift;
  Reals values;
  Real total;
};

}  // namespace ulpgate::kernels::faulty
