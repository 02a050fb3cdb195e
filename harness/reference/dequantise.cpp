#include "reference/dequantise.h"

#include "support/loops.h"
#include "support/parallel.h"
#include "tensor/codec.h"

namespace ulpgate {
namespace {

constexpr int64_t task_size = int64_t{1} << 17;

template <class Codec, class Real>
void dequantise_range(Codec codec, const typename Codec::Stored* stored,
                      const BlockValues& zero_points, const BlockValues& scales, int64_t start,
                      int64_t end, Real* result) {
  std::array<double, block_elements> zeros = {};
  std::array<double, block_elements> factors = {};
  for_each_block(start, end, [&](int64_t first, int64_t count) {
    if (first == start || !zero_points.are_all_one_value())
      zero_points.write(first, count, zeros.data());
    if (first == start || !scales.are_all_one_value()) scales.write(first, count, factors.data());
    for_each_index(count, [codec, source = stored + first, target = result + first,
                           zero = zeros.data(), factor = factors.data()](size_t i) {
      target[i] = static_cast<Real>((codec.read(source[i]) - zero[i]) * factor[i]);
    });
  });
}

}  // namespace

BlockValues::BlockValues(const Operand& owner, const Tensors& inputs, const std::string& name,
                         double absent)
    : shape_(owner.shape), block_(owner.quantisation.block), values_{absent} {
  if (name.empty()) return;
  const Tensor& given = inputs.at(name);
  strides_ = dense_strides(given.shape());
  values_ = given.load(0, given.count());
}

void BlockValues::write(int64_t first, int64_t count, double* values) const {
  if (are_all_one_value()) return void(std::fill_n(values, count, values_[0]));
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
  for_each_range(indices, [&](size_t first, size_t count) {
    write(indices[first], static_cast<int64_t>(count), &values[first]);
  });
  return values;
}

bool BlockValues::are_powers_of_two() const {
  return std::ranges::all_of(values_, is_power_of_two);
}

int64_t bytes_to_dequantise(int64_t count, DType dtype) {
  constexpr int64_t largest_copy = 64 << 20;
  return count * size_of(dtype) > largest_copy ? 0 : count * size_of(dtype);
}

Tensor dequantised(const Tensor& stored, const std::shared_ptr<const BlockValues>& zero_points,
                   const std::shared_ptr<const BlockValues>& scales, DType dtype) {
  if (bytes_to_dequantise(stored.count(), dtype) == 0) {
    return stored.mapped(dtype, [=](int64_t start, std::span<double> values) {
      for (size_t done = 0; done < values.size(); done += block_elements) {
        std::array<double, block_elements> zeros;
        std::array<double, block_elements> factors;
        const auto count = std::min<int64_t>(block_elements, values.size() - done);
        zero_points->write(start + done, count, zeros.data());
        scales->write(start + done, count, factors.data());
        for_each_index(count, [&, at = &values[done], is_f64 = dtype == DType::f64](size_t i) {
          const double value = (at[i] - zeros[i]) * factors[i];
          at[i] = is_f64 ? value : static_cast<float>(value);
        });
      }
    });
  }
  Tensor result(dtype, stored.shape());
  parallel_for(divide_up(stored.count(), task_size), [&](int64_t task) {
    with_codec(stored.dtype(), [&]<class Codec>(Codec codec) {
      const auto* source = stored.data<typename Codec::Stored>();
      const int64_t end = std::min((task + 1) * task_size, stored.count());
      if (dtype == DType::f64) {
        dequantise_range(codec, source, *zero_points, *scales, task * task_size, end,
                         result.data<double>());
      } else {
        dequantise_range(codec, source, *zero_points, *scales, task * task_size, end,
                         result.data<float>());
      }
    });
  });
  return result;
}

}  // namespace ulpgate
