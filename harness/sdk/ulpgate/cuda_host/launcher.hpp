// Runs a CUDA grid on one CPU thread: a block at a time, with a fibre for each of its threads.
//
// A warp runs as far as it can, to a barrier or to its end, before the next one starts. That is
// the most uneven order that CUDA allows, so a missing barrier shows at once. Blocks take their
// turns in a seeded order that changes with each launch. Warps and lanes go upwards in a kernel's
// first block and downwards in its second, so even a grid of one block meets both orders by its
// second launch. In the next two blocks the warps go in a seeded order, and so on.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <numeric>
#include <random>
#include <span>
#include <ulpgate/cuda_host/fibre.hpp>
#include <utility>
#include <vector>

// NOLINTBEGIN(readability-identifier-naming): these are CUDA's names.
struct uint3 {
  unsigned x, y, z;
};

struct dim3 {
  constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
  constexpr dim3(uint3 from) : dim3(from.x, from.y, from.z) {}
  constexpr operator uint3() const { return {x, y, z}; }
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
  enum class Outcome { finished, deadlocked, abandoned };

  void seed(uint64_t value) {
    random_.seed(value);
    turns_.clear();
  }

  // `identity` tells one kernel from another.
  Outcome run(const dim3& grid, const dim3& block, const void* identity,
              std::function<void()> kernel, void (*before_block)()) {
    gridDim = grid;
    blockDim = block;
    kernel_ = std::move(kernel);
    threads_.resize(volume(block));
    // Stacks that ended alike would all share a few cache sets.
    for (size_t i = fibres_.size(); i < threads_.size(); ++i)
      fibres_.emplace_back(thread_main, stack_bytes, i * 7 % 64 * 64);
    for (size_t i = 0; i < threads_.size(); ++i) {
      threads_[i].fibre = &fibres_[i];
      threads_[i].index = coordinates(i, block);
    }
    Tour blocks(volume(grid), random_);
    uint64_t& turns = turns_[identity];
    outcome_ = Outcome::finished;
    for (uint64_t i = 0; i < volume(grid) && outcome_ == Outcome::finished; ++i) {
      turn_ = turns++;
      blockIdx = coordinates(blocks.next(), grid);
      before_block();
      run_block();
    }
    running_ = nullptr;
    return outcome_;
  }

  bool is_in_kernel() const { return running_ != nullptr; }
  // How many blocks this kernel has run since the last seed.
  uint64_t turn() const { return turn_; }

  // The rest is for the running thread.
  int rank() const { return static_cast<int>(running_ - threads_.data()); }
  int lane() const { return rank() & (warpSize - 1); }

  bool is_on_stack(const std::byte* address) const {
    return running_->fibre->stack().guards(address);
  }

  [[gnu::always_inline]] void wait_for_block() { pause(State::at_barrier); }

  // Waits for the block, and tells how many of its threads voted yes.
  int vote_in_block(bool vote) {
    votes_ += vote ? 1 : 0;
    wait_for_block();
    return counted_votes_;
  }

  // Waits for the lanes in `mask`, and tells which of them had not returned.
  [[gnu::always_inline]] uint32_t exchange(uint32_t mask, uint64_t offer) {
    running_->mask = mask;
    running_->offer = offer;
    pause(State::exchanging);
    return running_->mask;
  }

  // What a lane brought to the exchange that has just ended.
  uint64_t offer_of(int other_lane) const { return running_[other_lane - lane()].delivered; }

  // Waits until the warp can go no further, and tells which lanes have come to the same place.
  uint32_t converge(uint64_t place) {
    running_->offer = place;
    pause(State::converging);
    return running_->mask;
  }

  // Ends the launch. No thread is unwound, as on a GPU.
  [[noreturn]] void abandon() {
    outcome_ = Outcome::abandoned;
    pause(State::done);
    __builtin_unreachable();
  }

 private:
  enum class State { ready, at_barrier, exchanging, converging, done };

  struct Thread {
    Fibre* fibre;
    dim3 index;
    State state;
    uint32_t mask;
    uint64_t offer;
    // A copy, since this lane may make its next offer before the others have read this one.
    uint64_t delivered;
  };

  static constexpr size_t stack_bytes = 256 << 10;

  // It never returns, so ThreadSanitizer's own call stack would grow with each thread.
  [[gnu::no_sanitize_thread]] static void thread_main();

  [[gnu::always_inline]] void pause(State state) {
    running_->state = state;
    running_->fibre->pause();
  }

  void run_block() {
    for (Thread& thread : threads_) {
      thread.fibre->rewind();
      thread.state = State::ready;
    }
    votes_ = 0;
    const bool downwards = turn_ % 2 != 0;
    const bool in_order = turn_ % 4 < 2;
    const size_t warp_count = (threads_.size() + warpSize - 1) / warpSize;
    Tour warps(warp_count, random_);
    do {
      for (size_t i = 0; i < warp_count; ++i) {
        const size_t warp = !in_order ? warps.next() : downwards ? warp_count - 1 - i : i;
        const auto rest = std::span(threads_).subspan(warp * warpSize);
        run_warp(rest.first(std::min<size_t>(rest.size(), warpSize)), downwards);
        if (outcome_ != Outcome::finished) return;
      }
    } while (open_barrier());
  }

  // Threads that have returned hold nobody up, as on a GPU.
  bool open_barrier() {
    counted_votes_ = std::exchange(votes_, 0);
    bool any = false;
    for (Thread& thread : threads_) {
      if (thread.state != State::at_barrier) continue;
      thread.state = State::ready;
      any = true;
    }
    return any;
  }

  void run_warp(std::span<Thread> warp, bool downwards) {
    while (true) {
      uint32_t exchanging = 0;
      uint32_t converging = 0;
      uint32_t alive = 0;
      for (size_t i = 0; i < warp.size(); ++i) {
        const size_t lane = downwards ? warp.size() - 1 - i : i;
        if (warp[lane].state == State::ready) resume(warp[lane]);
        if (warp[lane].state == State::done) {
          if (outcome_ == Outcome::abandoned) return;
          continue;
        }
        alive |= 1U << lane;
        if (warp[lane].state == State::exchanging) exchanging |= 1U << lane;
        if (warp[lane].state == State::converging) converging |= 1U << lane;
      }
      if (deliver(warp, exchanging, alive)) continue;
      if (converging == 0) {
        if (exchanging != 0) outcome_ = Outcome::deadlocked;
        return;
      }
      release(warp, alike(warp, converging, &Thread::offer));
    }
  }

  void resume(Thread& thread) {
    running_ = &thread;
    threadIdx = thread.index;
    thread.fibre->resume();
  }

  // Completes each exchange whose lanes have all come with the same mask. False if none has.
  static bool deliver(std::span<Thread> warp, uint32_t exchanging, uint32_t alive) {
    bool any = false;
    for (uint32_t left = exchanging; left != 0;) {
      const uint32_t group = alike(warp, left, &Thread::mask);
      left &= ~group;
      if (group != (warp[std::countr_zero(group)].mask & alive)) continue;
      release(warp, group);
      any = true;
    }
    return any;
  }

  // Those of `lanes` that agree with the first of them in a field.
  template <class Field>
  static uint32_t alike(std::span<Thread> warp, uint32_t lanes, Field Thread::*field) {
    const Field first = warp[std::countr_zero(lanes)].*field;
    uint32_t group = 0;
    for (size_t lane = warp.size(); lane-- > 0;) group = 2 * group + (warp[lane].*field == first);
    return group & lanes;
  }

  static void release(std::span<Thread> warp, uint32_t group) {
    for (uint32_t lanes = group; lanes != 0; lanes &= lanes - 1) {
      Thread& thread = warp[std::countr_zero(lanes)];
      thread.delivered = thread.offer;
      thread.mask = group;
      thread.state = State::ready;
    }
  }

  std::mt19937_64 random_;
  std::map<const void*, uint64_t> turns_;
  uint64_t turn_ = 0;
  std::function<void()> kernel_;
  std::deque<Fibre> fibres_;
  std::vector<Thread> threads_;
  Thread* running_ = nullptr;
  Outcome outcome_ = Outcome::finished;
  int votes_ = 0;
  int counted_votes_ = 0;
};

inline Launcher launcher;

inline void Launcher::thread_main() {
  launcher.kernel_();
  launcher.pause(State::done);
}

}  // namespace ulpgate::sdk::cuda_host
