// An attention problem as its kernels see it: the tensors, and which keys each query sees.
#pragma once

#include "cuda/attention/heads.h"
#include "cuda/device.cuh"

namespace ulpgate::kernels::cuda {

// The positions from `begin` up to `end`.
struct Span {
  constexpr bool holds(int64_t position) const { return begin <= position && position < end; }

  int64_t begin = 0;
  int64_t end = 0;
};

// One head of one sequence.
struct Matrix {
  constexpr int64_t offset(int64_t row, int64_t column) const {
    return start + row * row_stride + column * column_stride;
  }

  Pointer data;
  int64_t start;
  int64_t row_stride;
  int64_t column_stride;
  int64_t columns;
};

// A tensor of [batch, count, length, size]. Its axes of size 1 broadcast.
struct Heads {
  Heads() = default;
  explicit Heads(const Array& array)
      : data(array.data),
        batch(array.layout.shape[0]),
        count(array.layout.shape[1]),
        length(array.layout.shape[2]),
        size(array.layout.shape[3]) {
    for (int axis = 0; axis < 4; ++axis) strides[axis] = broadcast_stride(array.layout, axis, 4);
  }
  Heads(const Call& call, const sdk::TensorView& tensor) : Heads(by_head(call, tensor)) {}

  constexpr Matrix at(int64_t sequence, int64_t head) const {
    return {data, sequence * strides[0] + head * strides[1], strides[2], strides[3], size};
  }

  Pointer data;
  int64_t batch = 0;
  int64_t count = 0;
  int64_t length = 0;
  int64_t size = 0;
  std::array<int64_t, 4> strides = {};
};

// In one sequence, query i sees the keys from i + first to i + last, of those below `keys`.
struct Band {
  constexpr Span keys_of(Span rows) const {
    return clipped(rows, {rows.begin + first, rows.end + last}, queries, keys);
  }
  constexpr Span queries_of(Span rows) const {
    return clipped(rows, {rows.begin - last, rows.end - first}, keys, queries);
  }

  static constexpr Span clipped(Span rows, Span seen, int64_t row_count, int64_t seen_count) {
    if (rows.begin >= row_count) return {};
    return {std::max<int64_t>(seen.begin, 0), std::min(seen.end, seen_count)};
  }

  int64_t queries;
  int64_t keys;
  int64_t first;
  int64_t last;
};

struct Attention {
  explicit Attention(const Call& call)
      : q(call, call.input("q")),
        k(call, call.input("k")),
        v(call, call.input("v")),
        scale(call.attributes().real("scale")),
        cap(call.attributes().real("softcap")),
        operand_type(call.type()) {
    // Wider than any sequence, and far from overflow.
    constexpr int64_t unbounded = int64_t{1} << 60;
    const KeyWindow window(call);
    left = std::min(window.left.value_or(unbounded), unbounded);
    right = std::min(window.right.value_or(unbounded), unbounded);
    from_last_key = window.from_last_key;
    if (call.has_input("mask")) {
      mask = Heads(call, call.input("mask"));
      mask_type = info_of(mask.data.type);
    }
    if (call.has_input("nonpad_kv_seqlen")) {
      const sdk::TensorView given = call.input("nonpad_kv_seqlen");
      lengths = given.data();
      lengths_stride = given.strides()[0];
      lengths_type = info_of(given.type());
    }
    for (const Heads& input : {q, k, v}) {
      if (input.data.type != operand_type) operand_type = accumulator_of(operand_type);
    }
  }

  constexpr int64_t group_size() const { return q.count / k.count; }

  __device__ Band band(int64_t sequence) const {
    int64_t keys = k.length;
    if (lengths != nullptr) {
      const double given = sdk::decode(
          lengths_type, sdk::load_bits(lengths_type, lengths, sequence * lengths_stride));
      if (given < static_cast<double>(keys)) keys = given > 0 ? static_cast<int64_t>(given) : 0;
    }
    const int64_t shift = from_last_key ? keys - q.length : 0;
    // A short mask hides the keys past its end, but does not move the diagonal.
    if (mask.batch > 0 && mask.size != 1) keys = std::min(keys, mask.size);
    return {q.length, keys, shift - left, shift + right};
  }

  // A product of q and k, scaled and capped.
  template <class Real>
  __device__ Real score(Real product) const {
    const Real scaled = product * static_cast<Real>(scale);
    return cap > 0 ? static_cast<Real>(cap) * std::tanh(scaled / static_cast<Real>(cap)) : scaled;
  }

  // The derivative of `score`, from its value.
  template <class Real>
  __device__ Real slope(Real value) const {
    const Real ratio = cap > 0 ? value / static_cast<Real>(cap) : 0;
    return static_cast<Real>(scale) * (1 - ratio * ratio);
  }

  // What the mask adds to a score.
  template <class Real>
  __device__ Real bias(int64_t sequence, int64_t head, int64_t query, int64_t key) const {
    if (mask.data.address == nullptr) return 0;
    const int64_t offset = mask.at(sequence, head).offset(query, key);
    if (!mask_type.is_integer()) return load<Real>(mask.data, offset);
    return sdk::load_bits(mask_type, mask.data.address, offset) != 0 ? 0 : -INFINITY;
  }

  // A probability as a tensor core would be given it.
  template <class Real>
  __device__ Real as_operand(Real value) const {
    if (operand_type == Type::f16) return static_cast<float>(__half(static_cast<float>(value)));
    if (operand_type == Type::bf16)
      return static_cast<float>(__nv_bfloat16(static_cast<float>(value)));
    return value;
  }

  Heads q;
  Heads k;
  Heads v;
  double scale;
  double cap;
  int64_t left;
  int64_t right;
  bool from_last_key;
  // The type that q, k, v and the result share, or else the accumulator's.
  Type operand_type;
  Heads mask;
  sdk::TypeInfo mask_type = {};
  const void* lengths = nullptr;
  int64_t lengths_stride = 0;
  sdk::TypeInfo lengths_type = {};
};

// Without an address in `lse`, only y is written.
void attend(const Attention& attention, const Heads& y, const Heads& lse);

}  // namespace ulpgate::kernels::cuda
