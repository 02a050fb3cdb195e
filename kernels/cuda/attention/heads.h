// An attention problem in one form, however the case spells it.
#pragma once

#include <optional>

#include "cuda/array.h"

namespace ulpgate::kernels::cuda {

// As [batch, heads, sequence, size].
inline Array by_head(const Call& call, const sdk::TensorView& tensor) {
  Array array = Array::of(tensor);
  const std::string name = tensor.name();
  const bool of_keys = name == "k" || name == "v" || name == "dk" || name == "dv";
  const std::string count = of_keys ? "kv_num_heads" : "q_num_heads";
  if (name == "lse") {
    array.layout = array.layout.with_axis(tensor.rank());
  } else if (name != "mask" && name != "nonpad_kv_seqlen" && call.attributes().has(count)) {
    array.layout = array.layout.split(2, call.attributes().integer(count)).swapped(1, 2);
  }
  array.layout = array.layout.with_rank(4);
  return array;
}

// How far a query sees to each side of the key that it is level with. A causal one sees none to the
// right.
struct KeyWindow {
  explicit KeyWindow(const Call& call)
      : left(reach(call, "left_window_size")),
        right(call.attributes().flag("is_causal") ? 0 : reach(call, "right_window_size")),
        from_last_key(call.attributes().text_or("causal_alignment", "") == "bottom_right") {}

  static std::optional<int64_t> reach(const Call& call, const std::string& side) {
    const int64_t size = call.attributes().has(side) ? call.attributes().integer(side) : -1;
    return size < 0 ? std::nullopt : std::optional(size);
  }

  bool is_bounded() const { return left || right; }

  std::optional<int64_t> left;
  std::optional<int64_t> right;
  // Whether the last query is level with the last key, and not the first with the first.
  bool from_last_key;
};

}  // namespace ulpgate::kernels::cuda
