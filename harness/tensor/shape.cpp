#include "tensor/shape.h"

#include <algorithm>

#include "support/error.h"
#include "support/loops.h"
#include "support/text.h"

namespace ulpgate {

int64_t element_count(const Shape& shape) {
  if (shape.size() > max_rank) reject("rank {} is over the limit of {}", shape.size(), max_rank);
  // An empty tensor's other sizes still enter its strides.
  int64_t product = 1;
  for (const int64_t size : shape) {
    if (size > max_elements / product) {
      reject("shape {} is over the limit of 2^40 elements", format_list(shape));
    }
    product *= std::max<int64_t>(size, 1);
  }
  return std::count(shape.begin(), shape.end(), 0) > 0 ? 0 : product;
}

int64_t storage_span(const Shape& shape, const Strides& strides) {
  if (element_count(shape) == 0) return 0;
  int64_t span = 1;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] > 1 && strides[axis] > (max_elements - span) / (shape[axis] - 1)) {
      reject("strides {} span more than the limit of 2^40 elements", format_list(strides));
    }
    span += (shape[axis] - 1) * strides[axis];
  }
  return span;
}

Strides dense_strides(const Shape& shape) {
  Strides strides(shape.size());
  int64_t stride = 1;
  for (size_t axis = shape.size(); axis-- > 0;) {
    strides[axis] = stride;
    stride *= std::max<int64_t>(shape[axis], 1);
  }
  return strides;
}

bool is_dense(const Shape& shape, const Strides& strides) {
  const Strides dense = dense_strides(shape);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] > 1 && strides[axis] != dense[axis]) return false;
  }
  return true;
}

bool may_overlap(const Shape& shape, const Strides& strides) {
  if (element_count(shape) == 0) return false;
  std::vector<std::pair<int64_t, int64_t>> axes;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] > 1) axes.emplace_back(strides[axis], shape[axis]);
  }
  std::sort(axes.begin(), axes.end());
  int64_t span = 1;
  for (const auto& [stride, size] : axes) {
    if (stride < span) return true;
    span += (size - 1) * stride;
  }
  return false;
}

Shape broadcast(const Shape& a, const Shape& b) {
  Shape result = a.size() > b.size() ? a : b;
  const Shape& shorter = a.size() > b.size() ? b : a;
  std::transform(shorter.rbegin(), shorter.rend(), result.rbegin(), result.rbegin(),
                 [](int64_t one, int64_t other) { return other == 1 ? one : other; });
  if (!broadcasts_to(shorter, result)) {
    reject("{} and {} do not broadcast", format_list(a), format_list(b));
  }
  return result;
}

bool broadcasts_to(const Shape& from, const Shape& to) {
  return from.size() <= to.size() &&
         std::equal(from.rbegin(), from.rend(), to.rbegin(),
                    [](int64_t size, int64_t target) { return size == target || size == 1; });
}

Strides broadcast_strides(const Shape& from, const Shape& to) {
  Strides strides = dense_strides(from);
  for (size_t axis = 0; axis < from.size(); ++axis) {
    if (from[axis] == 1) strides[axis] = 0;
  }
  strides.insert(strides.begin(), to.size() - from.size(), 0);
  return strides;
}

Indices index_range(int64_t first, int64_t count, int64_t step) {
  Indices indices(count);
  for_each_index(count, [=, data = indices.data()](int64_t i) { data[i] = first + i * step; });
  return indices;
}

bool is_a_range(const Indices& indices) {
  const auto jumps = [at = indices.data()](int64_t i) { return at[i] != at[0] + i; };
  return !indices.empty() && count_where(indices.size(), jumps) == 0;
}

std::vector<int64_t> coordinates(int64_t index, const Shape& shape) {
  std::vector<int64_t> result(shape.size());
  for (size_t axis = shape.size(); axis-- > 0;) {
    result[axis] = index % shape[axis];
    index /= shape[axis];
  }
  return result;
}

Indices offsets(const Indices& indices, const Shape& shape, const Strides& strides) {
  if (is_a_range(indices)) return offsets_of_range(indices[0], std::ssize(indices), shape, strides);
  size_t rank = shape.size();
  while (rank > 0 && shape[rank - 1] == 1) --rank;
  Indices result(indices.size());
  if (rank == 0) return result;
  // Neighbouring indices mostly share a row, whose offset is found once.
  const int64_t row_length = shape[rank - 1];
  int64_t row_start = -row_length;
  uint64_t row_offset = 0;
  for (size_t i = 0; i < indices.size(); ++i) {
    if (indices[i] < row_start || indices[i] >= row_start + row_length) {
      int64_t row = indices[i] / row_length;
      row_start = row * row_length;
      row_offset = 0;
      for (size_t axis = rank - 1; row > 0 && axis-- > 0; row /= shape[axis]) {
        row_offset += static_cast<uint64_t>(row % shape[axis]) * strides[axis];
      }
    }
    result[i] = static_cast<int64_t>(row_offset + static_cast<uint64_t>(indices[i] - row_start) *
                                                      strides[rank - 1]);
  }
  return result;
}

Indices offsets_of_range(int64_t first, int64_t count, const Shape& shape, const Strides& strides) {
  Indices result(count);
  if (shape.empty() || count == 0) return result;
  size_t last = shape.size() - 1;
  while (last > 0 && shape[last] == 1) --last;
  std::vector<int64_t> at = coordinates(first, shape);
  vectorised([&, row_length = shape[last], step = uint64_t(strides[last])] {
    // Rows may be as short as a filter's, so each one's offset follows from the one before.
    uint64_t row = 0;
    for (size_t axis = 0; axis < last; ++axis) row += uint64_t(at[axis]) * strides[axis];
    for (int64_t done = 0, column = at[last]; done < count; column = 0) {
      const int64_t end = std::min(count, done + row_length - column);
      for (uint64_t offset = row + column * step; done < end; offset += step)
        result[done++] = int64_t(offset);
      for (size_t axis = last; axis-- > 0;) {
        row += strides[axis];
        if (++at[axis] < shape[axis]) break;
        row -= uint64_t(shape[axis]) * strides[axis];
        at[axis] = 0;
      }
    }
  });
  return result;
}

std::string format_list(const std::vector<int64_t>& numbers) {
  Words words;
  for (const int64_t number : numbers) words.push_back(std::to_string(number));
  return fmt::format("[{}]", join(words, ","));
}

}  // namespace ulpgate
