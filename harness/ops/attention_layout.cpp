#include "ops/attention_layout.h"

#include <algorithm>

#include "support/error.h"

namespace ulpgate {
namespace {

// The head counts are attributes only where the heads are packed into the last axis.
Heads heads_of(const Problem& problem, const std::string& input, const std::string& count) {
  return {problem.shape(input),
          problem.attributes.contains(count) ? problem.attributes.integer(count) : 0};
}

Heads output_heads(const Heads& q, int64_t size, bool packed) {
  return packed ? Heads({q.shape[0], q.shape[2], q.shape[1] * size}, q.shape[1])
                : Heads({q.shape[0], q.shape[1], q.shape[2], size}, 0);
}

// A last axis of 1 broadcasts.
int64_t keys_under_mask(const Problem& problem, int64_t keys) {
  if (!problem.has("mask") || problem.shape("mask").empty()) return keys;
  const int64_t last = problem.shape("mask").back();
  return last == 1 ? keys : std::min(last, keys);
}

int64_t reach(const Problem& problem, const std::string& window, int64_t everything) {
  const int64_t size = problem.attributes.integer(window);
  return size < 0 ? everything : std::min(size, everything);
}

}  // namespace

Heads::Heads(const Shape& given, int64_t count) : shape(given) {
  if (count == 0) {
    shape.insert(shape.begin(), 4 - shape.size(), 1);
    strides = dense_strides(shape);
    return;
  }
  if (given[2] % count != 0)
    reject("the last size {} does not divide into {} heads", given[2], count);
  shape = {given[0], given[1], count, given[2] / count};
  strides = dense_strides(shape);
  std::swap(shape[1], shape[2]);
  std::swap(strides[1], strides[2]);
}

Indices Heads::row(int64_t batch, int64_t head, int64_t position) const {
  return index_range(batch * strides[0] + head * strides[1] + position * strides[2], shape[3]);
}

Indices Heads::row_starts(int64_t batch, int64_t head, int64_t count, int64_t length) const {
  Indices starts = offsets_of_range(0, count * length, {count, length}, {strides[1], strides[2]});
  for (int64_t& start : starts) start += batch * strides[0] + head * strides[1];
  return starts;
}

Shape Heads::coordinates_of(int64_t index) const {
  Shape at(4);
  for (size_t axis = 0; axis < 4; ++axis) at[axis] = index / strides[axis] % shape[axis];
  return at;
}

AttentionLayout::AttentionLayout(const Problem& problem)
    : packed(problem.attributes.contains("q_num_heads")),
      q(heads_of(problem, "q", "q_num_heads")),
      k(heads_of(problem, "k", "kv_num_heads")),
      v(heads_of(problem, "v", "kv_num_heads")),
      y(output_heads(q, v.shape[3], packed)),
      mask_keys_(keys_under_mask(problem, keys())),
      bottom_right_(problem.attributes.contains("causal_alignment") &&
                    problem.attributes.text("causal_alignment") == "bottom_right"),
      left_(reach(problem, "left_window_size", queries() + keys())),
      right_(problem.attributes.flag("is_causal")
                 ? 0
                 : reach(problem, "right_window_size", queries() + keys())) {}

int64_t AttentionLayout::length(const Tensors& inputs, int64_t batch) const {
  if (!inputs.contains(key_lengths)) return keys();
  return std::clamp<int64_t>(std::llround(inputs.at(key_lengths).at(batch)), 0, keys());
}

int64_t AttentionLayout::position(int64_t query, int64_t length) const {
  return bottom_right_ ? query + length - queries() : query;
}

KeyRange AttentionLayout::seen(int64_t query, int64_t length) const {
  const int64_t level = position(query, length);
  const int64_t present = std::min(length, mask_keys_);
  const int64_t end = std::clamp<int64_t>(level + right_ + 1, 0, present);
  return {std::clamp<int64_t>(level - left_, 0, end), end};
}

}  // namespace ulpgate
