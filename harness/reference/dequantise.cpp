#include "reference/dequantise.h"

#include "support/loops.h"
#include "support/parallel.h"

namespace ulpgate {

BlockValues::BlockValues(const Operand& owner, const Tensors& inputs, const std::string& name,
                         double absent)
    : shape_(owner.shape), block_(owner.quantisation.block), values_{absent} {
  if (name.empty()) return;
  const Tensor& given = inputs.at(name);
  strides_ = dense_strides(given.shape());
  values_ = given.load(0, given.count());
}

void BlockValues::write(int64_t first, int64_t count, double* values) const {
  if (values_.size() == 1) return void(std::fill_n(values, count, values_[0]));
  const int64_t width = shape_.back();
  const int64_t run = block_.back();
  for (const int64_t end = first + count; first < end;) {
    const double* row = values_.data();
    for (int64_t axis = std::ssize(shape_) - 1, rest = first / width; axis-- > 0;
         rest /= shape_[axis])
      row += rest % shape_[axis] / block_[axis] * strides_[axis];
    const int64_t column = first % width;
    const int64_t stop = std::min(width, column + end - first);
    if (run == 1) {
      values = std::copy(row + column, row + stop, values);
    } else {
      for (int64_t block = column / run, at = column; at < stop; at = ++block * run)
        values = std::fill_n(values, std::min(stop, (block + 1) * run) - at, row[block]);
    }
    first += stop - column;
  }
}

std::vector<double> BlockValues::along(int64_t first, int64_t count) const {
  std::vector<double> values(count);
  write(first, count, values.data());
  return values;
}

std::vector<double> BlockValues::at(const Indices& indices) const {
  std::vector<double> values(indices.size());
  for (size_t first = 0, end = 0; first < indices.size(); first = end) {
    for (end = first + 1; end < indices.size() && indices[end] == indices[end - 1] + 1;) ++end;
    write(indices[first], static_cast<int64_t>(end - first), &values[first]);
  }
  return values;
}

bool BlockValues::are_powers_of_two() const {
  return std::ranges::all_of(values_, is_power_of_two);
}

Tensor dequantised(const Tensor& stored, const BlockValues& zero_points, const BlockValues& scales,
                   DType dtype) {
  constexpr int64_t task_size = int64_t{1} << 17;
  Tensor result(dtype, stored.shape());
  parallel_for(divide_up(stored.count(), task_size), [&](int64_t task) {
    const int64_t end = std::min((task + 1) * task_size, stored.count());
    for_each_block(task * task_size, end, [&](int64_t first, int64_t count) {
      std::vector<double> values = stored.load(first, count);
      const std::vector<double> zeros = zero_points.along(first, count);
      const std::vector<double> factors = scales.along(first, count);
      for_each_index(values.size(),
                     [value = values.data(), zero = zeros.data(), factor = factors.data()](
                         size_t i) { value[i] = (value[i] - zero[i]) * factor[i]; });
      result.store(first, values);
    });
  });
  return result;
}

}  // namespace ulpgate
