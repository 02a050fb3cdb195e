// Cooperative groups: the grid, the block, and tiles of up to a warp, with reduce and scans.
#pragma once

#include <cuda_runtime.h>

namespace cooperative_groups {

// NOLINTBEGIN(readability-identifier-naming): these are CUDA's names.
// A block, or a tile whose size is known only at run time.
class thread_group {
 public:
  unsigned num_threads() const { return size_; }
  unsigned size() const { return size_; }
  unsigned thread_rank() const { return ulpgate::sdk::cuda_host::launcher.rank() % size_; }
  void sync() const { is_block_ ? __syncthreads() : __syncwarp(lanes()); }

 protected:
  thread_group(unsigned size, bool is_block) : size_(size), is_block_(is_block) {}

  unsigned first_lane() const { return ulpgate::sdk::cuda_host::launcher.lane() - thread_rank(); }
  unsigned lanes() const { return ~0U >> (warpSize - size_) << first_lane(); }

 private:
  friend thread_group tiled_partition(const thread_group& parent, unsigned size);

  unsigned size_;
  bool is_block_;
};

struct thread_block : thread_group {
  thread_block() : thread_group(blockDim.x * blockDim.y * blockDim.z, true) {}

  static dim3 group_index() { return blockIdx; }
  static dim3 thread_index() { return threadIdx; }
  static dim3 group_dim() { return blockDim; }
  static dim3 dim_threads() { return blockDim; }
};

template <unsigned Size, class Parent = void>
class thread_block_tile : public thread_group {
  static_assert(Size <= warpSize && std::has_single_bit(Size),
                "cuda-host supports tiles of 1, 2, 4, 8, 16 or 32 threads");

 public:
  explicit thread_block_tile(const thread_group& parent)
      : thread_group(Size, false), parent_(parent) {}
  template <class Other>
  thread_block_tile(const thread_block_tile<Size, Other>& other)
      : thread_block_tile(other.parent_) {}

  static constexpr unsigned num_threads() { return Size; }
  static constexpr unsigned size() { return Size; }
  unsigned meta_group_rank() const { return parent_.thread_rank() / Size; }
  unsigned meta_group_size() const { return (parent_.size() + Size - 1) / Size; }

  template <class T>
  T shfl(T value, int source) const {
    return by_words(value, [&](auto word) { return __shfl_sync(lanes(), word, source, Size); });
  }
  template <class T>
  T shfl_up(T value, int distance) const {
    return by_words(value,
                    [&](auto word) { return __shfl_up_sync(lanes(), word, distance, Size); });
  }
  template <class T>
  T shfl_down(T value, int distance) const {
    return by_words(value,
                    [&](auto word) { return __shfl_down_sync(lanes(), word, distance, Size); });
  }
  template <class T>
  T shfl_xor(T value, int bits) const {
    return by_words(value, [&](auto word) { return __shfl_xor_sync(lanes(), word, bits, Size); });
  }

  unsigned ballot(int vote) const { return __ballot_sync(lanes(), vote) >> first_lane(); }
  int any(int vote) const { return __any_sync(lanes(), vote); }
  int all(int vote) const { return __all_sync(lanes(), vote); }
  template <class T>
  unsigned match_any(T value) const {
    return __match_any_sync(lanes(), value) >> first_lane();
  }

 private:
  template <unsigned, class>
  friend class thread_block_tile;

  // A tile shuffles whole structs.
  template <class T, class Shuffle>
  static T by_words(T value, Shuffle shuffle) {
    std::array<uint64_t, (sizeof(T) + 7) / 8> words = {};
    std::memcpy(words.data(), &value, sizeof value);
    for (uint64_t& word : words) word = shuffle(word);
    std::memcpy(static_cast<void*>(&value), words.data(), sizeof value);
    return value;
  }

  thread_group parent_;
};

struct grid_group {
  using Count = unsigned long long;

  static dim3 block_index() { return blockIdx; }
  static dim3 dim_blocks() { return gridDim; }
  static dim3 group_dim() { return gridDim; }
  static Count num_blocks() { return ulpgate::sdk::cuda_host::volume(gridDim); }
  static Count num_threads() { return num_blocks() * thread_block().size(); }
  static Count size() { return num_threads(); }
  static Count block_rank() {
    return (Count{blockIdx.z} * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  }
  static Count thread_rank() {
    return block_rank() * thread_block().size() + thread_block().thread_rank();
  }
  [[gnu::error("cuda-host does not support blocks that wait for each other")]] static void sync();
};

inline thread_block this_thread_block() { return {}; }
inline grid_group this_grid() { return {}; }

template <unsigned Size, class Parent>
thread_block_tile<Size, Parent> tiled_partition(const Parent& parent) {
  return thread_block_tile<Size, Parent>(static_cast<const thread_group&>(parent));
}

inline thread_group tiled_partition(const thread_group& /*parent*/, unsigned size) {
  if (size > warpSize || !std::has_single_bit(size)) {
    using namespace ulpgate::sdk::cuda_host;
    fault(cudaErrorNotSupported, formatted("asks for a tile of %u threads", size));
  }
  return {size, false};
}

template <class Group>
void sync(const Group& group) {
  group.sync();
}

#define ULPGATE_OPERATION(name, result)             \
  template <class T>                                \
  struct name {                                     \
    T operator()(T a, T b) const { return result; } \
  };
ULPGATE_OPERATION(plus, a + b)
ULPGATE_OPERATION(less, b < a ? b : a)
ULPGATE_OPERATION(greater, a < b ? b : a)
ULPGATE_OPERATION(bit_and, (a & b))
ULPGATE_OPERATION(bit_or, (a | b))
ULPGATE_OPERATION(bit_xor, (a ^ b))
#undef ULPGATE_OPERATION
// NOLINTEND(readability-identifier-naming)

template <class Tile, class T, class Operation>
T reduce(const Tile& tile, T value, Operation operation) {
  for (unsigned bit = Tile::size() / 2; bit > 0; bit /= 2) {
    value = operation(value, tile.shfl_xor(value, bit));
  }
  return value;
}

template <class Tile, class T, class Operation = plus<T>>
T inclusive_scan(const Tile& tile, T value, Operation operation = {}) {
  for (unsigned distance = 1; distance < Tile::size(); distance *= 2) {
    const T earlier = tile.shfl_up(value, distance);
    if (tile.thread_rank() >= distance) value = operation(value, earlier);
  }
  return value;
}

template <class Tile, class T, class Operation = plus<T>>
T exclusive_scan(const Tile& tile, T value, Operation operation = {}) {
  const T earlier = tile.shfl_up(inclusive_scan(tile, value, operation), 1);
  return tile.thread_rank() == 0 ? T{} : earlier;
}

}  // namespace cooperative_groups
