// What the threads of a block or a warp do together: barriers, shuffles, votes and reductions.
#pragma once

#include <cstring>
#include <ulpgate/cuda_host/launcher.hpp>

namespace ulpgate::sdk::cuda_host {

template <class T>
uint64_t as_offer(const T& value) {
  static_assert(sizeof(T) <= sizeof(uint64_t), "a warp exchanges at most 8 bytes at a time");
  uint64_t bits = 0;
  std::memcpy(&bits, &value, sizeof value);
  return bits;
}

// A lane whose source lies outside its group of `width` keeps its own value.
template <class T>
T shuffle(unsigned mask, T value, int source, int lowest, int width) {
  // From a lane that takes no part: a NaN in every float type.
  constexpr uint64_t undefined = 0x7ff57ff57ff57ff5;
  const int lane = launcher.lane();
  if (source < lowest || source >= (lane & -width) + width) source = lane;
  const uint32_t group = launcher.exchange(mask, as_offer(value));
  const uint64_t bits = (group >> source & 1) != 0 ? launcher.offer_of(source) : undefined;
  std::memcpy(static_cast<void*>(&value), &bits, sizeof value);
  return value;
}

// A width is a power of two.
inline int first_lane(int width) { return launcher.lane() & -width; }

// Those of `group` that offered `bits` in the last exchange.
inline unsigned lanes_offering(uint32_t group, uint64_t bits) {
  unsigned lanes = 0;
  for (int lane = 0; lane < warpSize; ++lane) {
    if ((group >> lane & 1) != 0 && launcher.offer_of(lane) == bits) lanes |= 1U << lane;
  }
  return lanes;
}

template <class T, class Combine>
T reduce_warp(unsigned mask, T value, Combine combine) {
  static_assert(std::is_integral_v<T> && sizeof(T) == 4, "a warp reduces only 32-bit integers");
  const uint32_t others = launcher.exchange(mask, as_offer(value)) & ~(1U << launcher.lane());
  for (uint32_t left = others; left != 0; left &= left - 1) {
    value = combine(value, static_cast<T>(launcher.offer_of(std::countr_zero(left))));
  }
  return value;
}

}  // namespace ulpgate::sdk::cuda_host

// NOLINTBEGIN(readability-identifier-naming): these are CUDA's names.
[[gnu::always_inline]] inline void __syncthreads() {
  ulpgate::sdk::cuda_host::launcher.wait_for_block();
}

inline int __syncthreads_count(int vote) {
  return ulpgate::sdk::cuda_host::launcher.vote_in_block(vote != 0);
}
inline int __syncthreads_or(int vote) { return __syncthreads_count(vote) != 0; }
inline int __syncthreads_and(int vote) { return __syncthreads_count(vote == 0) == 0; }

inline void __syncwarp(unsigned mask = ~0U) { ulpgate::sdk::cuda_host::launcher.exchange(mask, 0); }

// The lanes that come to the caller's line together.
inline unsigned __activemask(unsigned line = __builtin_LINE()) {
  return ulpgate::sdk::cuda_host::launcher.converge(line);
}

template <class T>
T __shfl_sync(unsigned mask, T value, int source, int width = warpSize) {
  namespace host = ulpgate::sdk::cuda_host;
  return host::shuffle(mask, value, host::first_lane(width) + (source & (width - 1)), 0, width);
}

template <class T>
T __shfl_up_sync(unsigned mask, T value, int distance, int width = warpSize) {
  namespace host = ulpgate::sdk::cuda_host;
  return host::shuffle(mask, value, host::launcher.lane() - distance, host::first_lane(width),
                       width);
}

template <class T>
T __shfl_down_sync(unsigned mask, T value, int distance, int width = warpSize) {
  namespace host = ulpgate::sdk::cuda_host;
  return host::shuffle(mask, value, host::launcher.lane() + distance, 0, width);
}

template <class T>
T __shfl_xor_sync(unsigned mask, T value, int bits, int width = warpSize) {
  namespace host = ulpgate::sdk::cuda_host;
  return host::shuffle(mask, value, host::launcher.lane() ^ bits, 0, width);
}

inline unsigned __ballot_sync(unsigned mask, int vote) {
  using namespace ulpgate::sdk::cuda_host;
  return lanes_offering(launcher.exchange(mask, vote != 0 ? 1 : 0), 1);
}
inline int __any_sync(unsigned mask, int vote) { return __ballot_sync(mask, vote) != 0; }
inline int __all_sync(unsigned mask, int vote) { return __ballot_sync(mask, vote == 0) == 0; }

template <class T>
unsigned __match_any_sync(unsigned mask, T value) {
  namespace host = ulpgate::sdk::cuda_host;
  const uint64_t bits = host::as_offer(value);
  return host::lanes_offering(host::launcher.exchange(mask, bits), bits);
}

template <class T>
unsigned __match_all_sync(unsigned mask, T value, int* all_match) {
  namespace host = ulpgate::sdk::cuda_host;
  const uint64_t bits = host::as_offer(value);
  const uint32_t group = host::launcher.exchange(mask, bits);
  *all_match = host::lanes_offering(group, bits) == group;
  return *all_match != 0 ? mask : 0;
}

inline int __uni_sync(unsigned mask, int vote) {
  int all_match = 0;
  __match_all_sync(mask, vote != 0, &all_match);
  return all_match;
}

// The unary plus promotes a narrow integer, as CUDA's overloads do.
#define ULPGATE_WARP_REDUCTION(name, combined)                                            \
  template <class T>                                                                      \
  auto name(unsigned mask, T value) {                                                     \
    return ulpgate::sdk::cuda_host::reduce_warp(                                          \
        mask, +value, [](auto a, auto b) { return static_cast<decltype(a)>(combined); }); \
  }
ULPGATE_WARP_REDUCTION(__reduce_add_sync, int64_t{a} + b)
ULPGATE_WARP_REDUCTION(__reduce_min_sync, std::min(a, b))
ULPGATE_WARP_REDUCTION(__reduce_max_sync, std::max(a, b))
ULPGATE_WARP_REDUCTION(__reduce_and_sync, (a & b))
ULPGATE_WARP_REDUCTION(__reduce_or_sync, (a | b))
ULPGATE_WARP_REDUCTION(__reduce_xor_sync, (a ^ b))
#undef ULPGATE_WARP_REDUCTION
// NOLINTEND(readability-identifier-naming)
