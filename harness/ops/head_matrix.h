// One of attention's operands, in one head: a row for each position.
//
// Many queries read it, so it is held in the reference's own form if that is small. Otherwise it is
// read from its tensor again for each, a block at a time, and takes no memory to speak of.
#pragma once

#include "noise/weighted_sums.h"
#include "ops/attention_layout.h"
#include "reference/reference.h"

namespace ulpgate {

// Hands the values of some rows to its argument, in blocks, each with the number of its first row.
using RowBlocks = std::function<void(const std::function<void(size_t, std::span<const double>)>&)>;

// Rows of one value each.
RowBlocks one_column(std::vector<double> values);

class HeadMatrix {
 public:
  // `starts` has the place of each row in the input.
  HeadMatrix(const Context& context, std::string input, Indices starts, int64_t width);

  int64_t width() const { return width_; }
  KeyRange all_rows() const { return {0, std::ssize(starts_)}; }
  // Whether every value is in f32's ordinary range, and all have the same relative noise.
  bool is_plain() const { return plain_.has_value(); }
  double largest() const { return largest_; }  // magnitude
  bool is_finite() const { return is_finite_; }

  // They are numbered from 0. It refers to this matrix.
  RowBlocks values(KeyRange rows) const;

  // The sum of each of these rows, under one weight for each column.
  Noisy row_sums(const Noisy& weights, KeyRange rows, Witness witness) const;
  // The sum of each column, under one weight for each of these rows. The others weigh zero, and
  // only a plain matrix may leave any out.
  Noisy column_sums(const Noisy& weights, KeyRange rows, Witness witness) const;
  // `function` gets some columns, one after another, and their count. It gives a value for each.
  Noisy of_columns(KeyRange rows, const std::function<Noisy(const Noisy&, size_t)>& function) const;

 private:
  std::optional<PlainValues> noise_if_plain(OrdinaryRange range, bool has_zeros) const;
  void read_rows(KeyRange rows, double* target) const;
  std::vector<double> read_columns(KeyRange rows, int64_t first, int64_t count) const;
  Indices places(KeyRange rows, KeyRange columns, bool by_column) const;
  Noisy load(KeyRange rows, KeyRange columns, bool by_column) const;
  bool may_hold(int64_t bytes_per_value) const;

  const Context& context_;
  std::string input_;
  Indices starts_;
  int64_t width_;
  double largest_ = 0;
  bool is_finite_ = true;
  std::optional<PlainValues> plain_;
  Numbers<double> held_;
  // Of a matrix that is not plain, by row and by column, once they are needed.
  mutable std::array<std::optional<Noisy>, 2> held_noisy_;
};

}  // namespace ulpgate
