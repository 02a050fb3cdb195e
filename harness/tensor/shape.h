#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace ulpgate {

using Shape = std::vector<int64_t>;
using Strides = std::vector<int64_t>;  // in elements
using Indices = std::vector<int64_t>;  // positions in a dense, row-major tensor

constexpr size_t max_rank = 12;
constexpr int64_t max_elements = int64_t{1} << 40;

// Throws InputError past the limits, so that no later size can overflow.
int64_t element_count(const Shape& shape);
// Elements from the first to the last, gaps included. Throws InputError past the limits.
int64_t storage_span(const Shape& shape, const Strides& strides);

Strides dense_strides(const Shape& shape);
// Whether the elements lie in row-major order without gaps.
bool is_dense(const Shape& shape, const Strides& strides);
// False only if each axis steps over all the faster ones, which proves that no elements meet.
bool may_overlap(const Shape& shape, const Strides& strides);

// NumPy's rule. Throws InputError.
Shape broadcast(const Shape& a, const Shape& b);
bool broadcasts_to(const Shape& from, const Shape& to);
// Steps through a dense `from` for each axis of `to`: 0 where it is broadcast.
Strides broadcast_strides(const Shape& from, const Shape& to);

Indices index_range(int64_t first, int64_t count, int64_t step = 1);
// Whether there are some, and each is one more than the one before.
bool is_a_range(const Indices& indices);
// Calls visit(first, count) for each longest stretch of them that is one.
template <class Visit>
void for_each_range(const Indices& indices, Visit visit) {
  for (size_t first = 0, end = 0; first < indices.size(); first = end) {
    for (end = first + 1; end < indices.size() && indices[end] == indices[end - 1] + 1;) ++end;
    visit(first, end - first);
  }
}
std::vector<int64_t> coordinates(int64_t index, const Shape& shape);
// The sum of coordinate times stride for each index, modulo 2^64.
Indices offsets(const Indices& indices, const Shape& shape, const Strides& strides);
// The same for index_range(first, count), but quicker.
Indices offsets_of_range(int64_t first, int64_t count, const Shape& shape, const Strides& strides);

// "[2,3]"
std::string format_list(const std::vector<int64_t>& numbers);

constexpr int64_t divide_up(int64_t count, int64_t block) { return (count + block - 1) / block; }
constexpr int64_t round_up(int64_t count, int64_t block) { return divide_up(count, block) * block; }

}  // namespace ulpgate
