// Which keys a query of attention sees, before the values of the mask hide any.
#pragma once

#include <algorithm>
#include <ulpgate/call.hpp>

namespace ulpgate::kernels {

// Without these, the harness sends only the forms that attention had at first.
inline void report_attention_forms(const sdk::Host& host) {
  for (const std::string form : {"causal_alignment", "left_window_size", "right_window_size",
                                 "nonpad_kv_seqlen", "short_mask", "lse"})
    host.report("attribute", "attention." + form);
}

struct VisibleKeys {
  VisibleKeys(const sdk::Call& call, int64_t query_count, int64_t keys)
      : queries(query_count), under_mask(keys) {
    const sdk::Attributes attributes = call.attributes();
    const auto window = [&](const char* name) {
      return attributes.has(name) ? attributes.integer(name) : -1;
    };
    bottom_right = attributes.text_or("causal_alignment", "") == "bottom_right";
    left = window("left_window_size");
    right = attributes.flag("is_causal") ? 0 : window("right_window_size");
    const sdk::Sizes mask = call.has_input("mask") ? call.input("mask").shape() : sdk::Sizes();
    if (!mask.empty() && mask.back() != 1) under_mask = mask.back();
  }

  // The first and the one after the last, in a sequence of `length` keys.
  std::pair<int64_t, int64_t> range(int64_t query, int64_t length) const {
    const int64_t level = query + (bottom_right ? length - queries : 0);
    const int64_t present = std::min(length, under_mask);
    const int64_t reach = queries + length;  // a window may be as wide as an integer
    const int64_t end =
        right < 0 ? present : std::clamp<int64_t>(level + std::min(right, reach) + 1, 0, present);
    return {left < 0 ? 0 : std::clamp<int64_t>(level - std::min(left, reach), 0, end), end};
  }

  bool sees(int64_t query, int64_t key, int64_t length) const {
    const auto [first, end] = range(query, length);
    return key >= first && key < end;
  }

  int64_t queries;
  int64_t under_mask;  // fewer than the keys if the mask is short
  bool bottom_right;
  int64_t left;  // the reach to each side, or -1
  int64_t right;
};

}  // namespace ulpgate::kernels
