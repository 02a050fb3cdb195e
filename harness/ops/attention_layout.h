// Where attention's heads lie in its tensors, and which keys a query sees.
#pragma once

#include "problem/problem.h"
#include "tensor/tensor.h"

namespace ulpgate {

inline const std::string key_lengths = "nonpad_kv_seqlen";

// A tensor seen as [batch, heads, sequence, size].
struct Heads {
  // With a count, the tensor is [batch, sequence, heads * size]. With 0, leading axes may be
  // absent. Throws InputError.
  Heads(const Shape& given, int64_t count);

  // The elements at one position of one head.
  Indices row(int64_t batch, int64_t head, int64_t position) const;
  // Where the rows begin, at the first `length` positions of `count` heads from `head` on.
  Indices row_starts(int64_t batch, int64_t head, int64_t count, int64_t length) const;
  // An element's batch, head, position and place in its row.
  Shape coordinates_of(int64_t index) const;

  Shape shape;
  Strides strides;
};

// From `first` up to, but not including, `end`.
struct KeyRange {
  int64_t first;
  int64_t end;

  int64_t size() const { return end - first; }
  bool holds(int64_t key) const { return key >= first && key < end; }
};

// Of a problem of `attention` or its gradient, which must have its default attributes.
class AttentionLayout {
 public:
  explicit AttentionLayout(const Problem& problem);

  int64_t batches() const { return q.shape[0]; }
  int64_t heads() const { return q.shape[1]; }
  int64_t queries() const { return q.shape[2]; }
  int64_t keys() const { return k.shape[2]; }
  // So many neighbouring heads of q share a head of k and v.
  int64_t group_size() const { return heads() / k.shape[1]; }
  Shape scores() const { return {batches(), heads(), queries(), keys()}; }
  // The scores as the mask covers them: with fewer keys if it is short.
  Shape masked_scores() const { return {batches(), heads(), queries(), mask_keys_}; }
  bool has_short_mask() const { return mask_keys_ < keys(); }

  // How many keys a sequence has. What lies beyond them is never read.
  int64_t length(const Tensors& inputs, int64_t batch) const;
  // The key that a query is level with, in a sequence of this length. It may lie outside it.
  int64_t position(int64_t query, int64_t length) const;
  // What causality, the window, the length and a short mask leave. The mask's values may hide more.
  KeyRange seen(int64_t query, int64_t length) const;

  bool packed;
  Heads q;
  Heads k;
  Heads v;
  Heads y;

 private:
  int64_t mask_keys_;
  bool bottom_right_;
  int64_t left_;  // how many keys a query sees on each side of its own
  int64_t right_;
};

}  // namespace ulpgate
