// Runs a CUDA grid on one CPU thread: a block at a time, with a fibre for each of its threads.
//
// A warp runs as far as it can, to a barrier or to its end, before the next one starts. That is
// the most uneven order that CUDA allows, so a missing barrier shows at once. Blocks and warps
// take their turns in a seeded order that changes with each launch.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <deque>
#include <functional>
#include <numeric>
#include <random>
#include <span>
#include <ulpgate/cuda_host/fibre.hpp>
#include <vector>

// NOLINTBEGIN(readability-identifier-naming): these are CUDA's names.
struct dim3 {
  constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
  unsigned x, y, z;
};

inline dim3 gridDim, blockDim, blockIdx, threadIdx;
constexpr int warpSize = 32;
// NOLINTEND(readability-identifier-naming)

namespace ulpgate::sdk::cuda_host {

inline uint64_t volume(const dim3& sizes) { return uint64_t{sizes.x} * sizes.y * sizes.z; }

inline dim3 coordinates(uint64_t index, const dim3& sizes) {
  return dim3(index % sizes.x, index / sizes.x % sizes.y, index / sizes.x / sizes.y);
}

// The limits of every GPU since compute capability 3.0.
inline bool is_valid_launch(const dim3& grid, const dim3& block) {
  return grid.x <= INT32_MAX && grid.y <= 65535 && grid.z <= 65535 && volume(grid) > 0 &&
         block.x <= 1024 && block.y <= 1024 && block.z <= 64 && volume(block) > 0 &&
         volume(block) <= 1024;
}

// Visits each number below `count` once, from a random one in random steps.
class Tour {
 public:
  Tour(uint64_t count, std::mt19937_64& random)
      : count_(count), at_(random() % count), step_(random() % count) {
    while (std::gcd(step_, count_) != 1) ++step_;
  }

  uint64_t next() { return at_ = (at_ + step_) % count_; }

 private:
  uint64_t count_;
  uint64_t at_;
  uint64_t step_;
};

class Launcher {
 public:
  void seed(uint64_t value) { random_.seed(value); }

  // False if threads wait for each other for ever.
  bool run(const dim3& grid, const dim3& block, std::function<void()> kernel) {
    gridDim = grid;
    blockDim = block;
    kernel_ = std::move(kernel);
    threads_.resize(volume(block));
    while (stacks_.size() < threads_.size()) stacks_.emplace_back(stack_bytes);
    for (size_t i = 0; i < threads_.size(); ++i) threads_[i].index = coordinates(i, block);
    Tour blocks(volume(grid), random_);
    for (uint64_t i = 0; i < volume(grid); ++i) {
      blockIdx = coordinates(blocks.next(), grid);
      if (!run_block()) return false;
    }
    return true;
  }

  // The rest is for the running thread.
  int lane() const { return static_cast<int>((running_ - threads_.data()) % warpSize); }

  [[gnu::always_inline]] void wait_for_block() { pause(State::at_barrier); }

  // Waits for the lanes in `mask`, and gives what the lane `source` offered.
  uint64_t exchange(uint32_t mask, uint64_t offer, int source) {
    running_->mask = mask;
    running_->offer = offer;
    running_->source = source;
    pause(State::exchanging);
    return running_->received;
  }

 private:
  enum class State { ready, at_barrier, exchanging, done };

  struct Thread {
    Context context;
    dim3 index;
    State state;
    uint32_t mask;
    int source;
    uint64_t offer;
    uint64_t received;
  };

  static constexpr size_t stack_bytes = 256 << 10;
  // What a lane gets from one that takes no part: a NaN in every float type.
  static constexpr uint64_t undefined = 0x7ff57ff57ff57ff5;

  // It never returns, so ThreadSanitizer's own call stack would grow with each thread.
  [[gnu::no_sanitize_thread]] static void thread_main();

  [[gnu::always_inline]] void pause(State state) {
    running_->state = state;
    switch_context(&running_->context, &scheduler_);
  }

  bool run_block() {
    for (size_t i = 0; i < threads_.size(); ++i) {
      // Stacks that ended alike would all share a few cache sets.
      threads_[i].context = starting(thread_main, stacks_[i].end() - i * 7 % 64 * 64);
      threads_[i].state = State::ready;
    }
    const size_t warp_count = (threads_.size() + warpSize - 1) / warpSize;
    Tour warps(warp_count, random_);
    do {
      for (size_t i = 0; i < warp_count; ++i) {
        const auto rest = std::span(threads_).subspan(warps.next() * warpSize);
        if (!run_warp(rest.first(std::min<size_t>(rest.size(), warpSize)))) return false;
      }
    } while (open_barrier());
    return true;
  }

  // Threads that have returned hold nobody up, as on a GPU.
  bool open_barrier() {
    bool any = false;
    for (Thread& thread : threads_) {
      if (thread.state != State::at_barrier) continue;
      thread.state = State::ready;
      any = true;
    }
    return any;
  }

  bool run_warp(std::span<Thread> warp) {
    while (true) {
      uint32_t exchanging = 0;
      uint32_t at_barrier = 0;
      for (size_t lane = 0; lane < warp.size(); ++lane) {
        if (warp[lane].state == State::ready) resume(warp[lane]);
        if (warp[lane].state == State::exchanging) exchanging |= 1U << lane;
        if (warp[lane].state == State::at_barrier) at_barrier |= 1U << lane;
      }
      if (exchanging == 0) return true;
      if (!deliver(warp, exchanging, at_barrier)) return false;
    }
  }

  void resume(Thread& thread) {
    running_ = &thread;
    threadIdx = thread.index;
    switch_context(&scheduler_, &thread.context);
  }

  // Completes each exchange whose lanes have all come with the same mask. False if none has.
  static bool deliver(std::span<Thread> warp, uint32_t exchanging, uint32_t at_barrier) {
    bool any = false;
    for (uint32_t left = exchanging; left != 0;) {
      const uint32_t mask = warp[std::countr_zero(left)].mask;
      uint32_t group = 0;
      for (size_t lane = 0; lane < warp.size(); ++lane) {
        if (warp[lane].mask == mask) group |= left & 1U << lane;
      }
      left &= ~group;
      if (group != (mask & (exchanging | at_barrier))) continue;
      for (uint32_t lanes = group; lanes != 0; lanes &= lanes - 1) {
        Thread& thread = warp[std::countr_zero(lanes)];
        thread.received = (group >> thread.source & 1) != 0 ? warp[thread.source].offer : undefined;
        thread.state = State::ready;
      }
      any = true;
    }
    return any;
  }

  std::mt19937_64 random_;
  std::function<void()> kernel_;
  std::deque<Pages> stacks_;
  std::vector<Thread> threads_;
  Thread* running_ = nullptr;
  Context scheduler_;
};

inline Launcher launcher;

inline void Launcher::thread_main() {
  launcher.kernel_();
  launcher.pause(State::done);
}

}  // namespace ulpgate::sdk::cuda_host
