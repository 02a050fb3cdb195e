// Memory for kernels:  guard pages | ... | canary | data | canary | guard pages
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <span>

#include "worker/protocol.h"

namespace ulpgate {

using Bytes = std::span<std::byte>;

constexpr int64_t canary_bytes = 4096;
constexpr int64_t guard_bytes = 1 << 20;

// Eight bytes that repeat through memory, in phase with the address. padding.h chooses them.
using BitPattern = uint64_t;

void paint(Bytes bytes, BitPattern pattern);

// A buffer between its canaries.
struct Buffer {
  Bytes before;
  Bytes data;
  Bytes after;

  Bytes whole() const { return {before.data(), after.data() + after.size()}; }
  void paint_canaries(BitPattern pattern) const;
  // Maps a large buffer's pages in one go, at half the cost of a fault for each.
  void map_pages() const;
  // Which canary no longer holds the pattern, if any.
  std::optional<Side> damage(BitPattern pattern) const;
};

// The shared memory is a file, so `ulimit -f` applies to it.
struct FileSizeLimit {
  int64_t needed;
};

// Numbered slots, each between guard pages. They are kept from call to call, for fresh pages
// are costly. With a file's descriptor, they are the same memory in every process that has it.
class GuardedSlots {
 public:
  explicit GuardedSlots(int descriptor = -1) : descriptor_(descriptor) {}
  GuardedSlots(const GuardedSlots&) = delete;
  GuardedSlots& operator=(const GuardedSlots&) = delete;
  ~GuardedSlots();

  // The slot that follows the one before it, which must be mapped. It keeps its pages unless they
  // are too few or far too many.
  BufferSlot reserve(int64_t number, int64_t bytes, int64_t tail) const;
  // The data is 64-byte aligned, and ends as near the guard pages as the slot's tail allows.
  // Throws std::bad_alloc.
  Buffer buffer(const BufferSlot& slot);
  // Only so many slots are in use: gives back the large ones after them, and sizes the file.
  // Throws FileSizeLimit or std::bad_alloc.
  void fit_to(int64_t count);

 private:
  struct Mapping {
    Bytes bytes;
    int64_t offset;
  };

  int64_t end_of_first(int64_t count) const;
  void unmap(int64_t number);

  int descriptor_;
  int64_t file_size_ = 0;
  std::map<int64_t, Mapping> mappings_;
};

}  // namespace ulpgate
