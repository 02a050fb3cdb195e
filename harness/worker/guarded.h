// Memory for kernels:  guard pages | ... | canary | data | canary | guard pages
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <string>

#include "worker/protocol.h"

namespace ulpgate {

using Bytes = std::span<std::byte>;

constexpr int64_t canary_bytes = 4096;
constexpr int64_t guard_bytes = 1 << 20;

// Repeated, it is a NaN in every float type.
constexpr uint16_t poison_word = 0x7ff5;

void poison(Bytes bytes);
bool is_poison(Bytes bytes);

// A buffer between its canaries.
struct Buffer {
  Bytes before;
  Bytes data;
  Bytes after;

  Bytes whole() const { return {before.data(), after.data() + after.size()}; }
  void poison_canaries() const;
  // "wrote past the end of y", or "" if the canaries are whole.
  std::string damage(const std::string& name) const;
};

// Numbered slots, each between guard pages. They are kept from call to call, for fresh pages
// are costly. With a descriptor, they are the same memory in every process that has it.
class GuardedSlots {
 public:
  explicit GuardedSlots(int descriptor = -1) : descriptor_(descriptor) {}
  GuardedSlots(const GuardedSlots&) = delete;
  GuardedSlots& operator=(const GuardedSlots&) = delete;
  ~GuardedSlots();

  // Keeps the slot's pages unless they are too few or far too many.
  BufferSlot reserve(int64_t slot, int64_t bytes, int64_t tail) const;
  // The data is 64-byte aligned, and ends as near the guard pages as the slot's tail allows.
  // Throws std::bad_alloc.
  Buffer buffer(const BufferSlot& slot);
  // Gives back the pages of large slots from this one on.
  void trim_from(int64_t slot);

 private:
  void release(int64_t slot, int64_t kept_bytes);

  int descriptor_;
  std::map<int64_t, Bytes> slots_;
};

// The sparse file behind shared slots. The caller owns the descriptor.
int create_shared_memory();

}  // namespace ulpgate
