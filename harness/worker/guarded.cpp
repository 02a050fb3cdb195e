#include "worker/guarded.h"

#include <fcntl.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <new>

#include "support/descriptor.h"
#include "tensor/shape.h"

namespace ulpgate {
namespace {

constexpr int64_t alignment = 64;
constexpr int64_t slot_spacing = int64_t{1} << 44;
constexpr int64_t most_slots = 1 << 12;
// A multiple of every page size, and large enough that small cases never map anew.
constexpr int64_t capacity_step = 1 << 18;
constexpr int64_t largest_surplus = 32 << 20;
constexpr size_t pattern_bytes = 4096;

// Poison that is in phase with this address.
const std::byte* pattern_for(const std::byte* address) {
  static const auto words = [] {
    std::array<uint16_t, pattern_bytes / 2 + 1> filled{};
    filled.fill(poison_word);
    return filled;
  }();
  return reinterpret_cast<const std::byte*>(words.data()) +
         reinterpret_cast<uintptr_t>(address) % 2;
}

}  // namespace

void poison(Bytes bytes) {
  for (size_t done = 0; done < bytes.size(); done += pattern_bytes) {
    std::memcpy(&bytes[done], pattern_for(bytes.data()),
                std::min(pattern_bytes, bytes.size() - done));
  }
}

bool is_poison(Bytes bytes) {
  for (size_t done = 0; done < bytes.size(); done += pattern_bytes) {
    const size_t size = std::min(pattern_bytes, bytes.size() - done);
    if (std::memcmp(&bytes[done], pattern_for(bytes.data()), size) != 0) return false;
  }
  return true;
}

void Buffer::poison_canaries() const {
  poison(before);
  poison(after);
}

std::string Buffer::damage(const std::string& name) const {
  if (!is_poison(after)) return "wrote out of bounds, past the end of " + name;
  return is_poison(before) ? "" : "wrote out of bounds, before the start of " + name;
}

GuardedSlots::~GuardedSlots() {
  for (const auto& [slot, bytes] : slots_) {
    munmap(bytes.data() - guard_bytes, bytes.size() + 2 * guard_bytes);
  }
}

BufferSlot GuardedSlots::reserve(int64_t slot, int64_t bytes, int64_t tail) const {
  const int64_t needed = round_up(canary_bytes + bytes + tail + alignment, capacity_step);
  const int64_t held = slots_.contains(slot) ? std::ssize(slots_.at(slot)) : 0;
  return {slot, held >= needed && held <= needed + largest_surplus ? held : needed, bytes, tail};
}

Buffer GuardedSlots::buffer(const BufferSlot& slot) {
  if (slots_.contains(slot.number) && std::ssize(slots_.at(slot.number)) != slot.capacity) {
    release(slot.number, slot.capacity);
  }
  if (!slots_.contains(slot.number)) {
    constexpr int anonymous = MAP_PRIVATE | MAP_ANONYMOUS;
    const int64_t reserved = slot.capacity + 2 * guard_bytes;
    void* guarded = mmap(nullptr, reserved, PROT_NONE, anonymous, -1, 0);
    if (guarded == MAP_FAILED) throw std::bad_alloc();
    std::byte* start = static_cast<std::byte*>(guarded) + guard_bytes;
    const bool shared = descriptor_ >= 0;
    if (mmap(start, slot.capacity, PROT_READ | PROT_WRITE,
             MAP_FIXED | (shared ? MAP_SHARED : anonymous), descriptor_,
             shared ? slot.number * slot_spacing : 0) == MAP_FAILED) {
      munmap(guarded, reserved);
      throw std::bad_alloc();
    }
    slots_[slot.number] = Bytes(start, slot.capacity);
  }
  const Bytes used =
      slots_.at(slot.number).last(canary_bytes + round_up(slot.bytes + slot.tail, alignment));
  return {used.first(canary_bytes), used.subspan(canary_bytes, slot.bytes),
          used.subspan(canary_bytes + slot.bytes)};
}

void GuardedSlots::trim_from(int64_t slot) {
  for (auto next = slots_.lower_bound(slot); next != slots_.end();) {
    const auto [number, bytes] = *next++;
    if (std::ssize(bytes) > largest_surplus) release(number, 0);
  }
}

void GuardedSlots::release(int64_t slot, int64_t kept_bytes) {
  const Bytes bytes = slots_.extract(slot).mapped();
  munmap(bytes.data() - guard_bytes, bytes.size() + 2 * guard_bytes);
  if (descriptor_ >= 0 && std::ssize(bytes) > kept_bytes) {
    fallocate(descriptor_, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
              slot * slot_spacing + kept_bytes, std::ssize(bytes) - kept_bytes);
  }
}

int create_shared_memory() {
  const std::string what = "cannot create shared memory";
  const int descriptor = checked(memfd_create("ulpgate", MFD_CLOEXEC), what);
  checked(ftruncate(descriptor, most_slots * slot_spacing), what);
  return descriptor;
}

}  // namespace ulpgate
