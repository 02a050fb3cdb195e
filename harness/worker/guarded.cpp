#include "worker/guarded.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <new>

#include "tensor/shape.h"

namespace ulpgate {
namespace {

constexpr int64_t alignment = 64;
// A multiple of every page size, and large enough that small cases never map anew.
constexpr int64_t capacity_step = 1 << 18;
constexpr int64_t largest_surplus = 32 << 20;
// MADV_POPULATE_READ, which older headers lack. Shared memory is then mapped for writing too.
constexpr int populate_read = 22;

// Calls visit(place, the pattern's bytes for it, size) for each piece, while it returns true.
template <class Visit>
bool for_each_piece(Bytes bytes, BitPattern pattern, Visit visit) {
  constexpr size_t piece = 4096;
  std::array<BitPattern, piece / sizeof(BitPattern) + 1> words;
  words.fill(pattern);
  const auto* source = reinterpret_cast<const std::byte*>(words.data()) +
                       reinterpret_cast<uintptr_t>(bytes.data()) % sizeof(BitPattern);
  for (size_t done = 0; done < bytes.size(); done += piece) {
    if (!visit(&bytes[done], source, std::min(piece, bytes.size() - done))) return false;
  }
  return true;
}

bool holds(Bytes bytes, BitPattern pattern) {
  return for_each_piece(bytes, pattern, [](void* place, const void* source, size_t size) {
    return std::memcmp(place, source, size) == 0;
  });
}

}  // namespace

void paint(Bytes bytes, BitPattern pattern) {
  for_each_piece(bytes, pattern, [](void* place, const void* source, size_t size) {
    std::memcpy(place, source, size);
    return true;
  });
}

void Buffer::paint_canaries(BitPattern pattern) const {
  paint(before, pattern);
  paint(after, pattern);
}

void Buffer::map_pages() const {
  if (std::ssize(data) < capacity_step) return;
  const size_t before_page = reinterpret_cast<uintptr_t>(data.data()) % sysconf(_SC_PAGESIZE);
  // It is only a hint: Linux before 5.14 refuses it.
  madvise(data.data() - before_page, before_page + data.size(), populate_read);
}

std::optional<Side> Buffer::damage(BitPattern pattern) const {
  if (!holds(after, pattern)) return Side::after;
  return holds(before, pattern) ? std::nullopt : std::optional(Side::before);
}

GuardedSlots::~GuardedSlots() {
  while (!mappings_.empty()) unmap(mappings_.begin()->first);
}

int64_t GuardedSlots::end_of_first(int64_t count) const {
  if (count == 0 || descriptor_ < 0) return 0;
  const Mapping& last = mappings_.at(count - 1);
  return last.offset + std::ssize(last.bytes);
}

BufferSlot GuardedSlots::reserve(int64_t number, int64_t bytes, int64_t tail) const {
  const int64_t needed = round_up(canary_bytes + bytes + tail + alignment, capacity_step);
  const int64_t held = mappings_.contains(number) ? std::ssize(mappings_.at(number).bytes) : 0;
  const int64_t capacity = held >= needed && held <= needed + largest_surplus ? held : needed;
  return {number, end_of_first(number), capacity, bytes, tail};
}

Buffer GuardedSlots::buffer(const BufferSlot& slot) {
  if (const auto old = mappings_.find(slot.number);
      old != mappings_.end() &&
      (old->second.offset != slot.offset || std::ssize(old->second.bytes) != slot.capacity)) {
    unmap(slot.number);
  }
  if (!mappings_.contains(slot.number)) {
    constexpr int anonymous = MAP_PRIVATE | MAP_ANONYMOUS;
    const int64_t reserved = slot.capacity + 2 * guard_bytes;
    void* guarded = mmap(nullptr, reserved, PROT_NONE, anonymous, -1, 0);
    if (guarded == MAP_FAILED) throw std::bad_alloc();
    std::byte* start = static_cast<std::byte*>(guarded) + guard_bytes;
    if (mmap(start, slot.capacity, PROT_READ | PROT_WRITE,
             MAP_FIXED | (descriptor_ >= 0 ? MAP_SHARED : anonymous), descriptor_,
             slot.offset) == MAP_FAILED) {
      munmap(guarded, reserved);
      throw std::bad_alloc();
    }
    mappings_[slot.number] = {Bytes(start, slot.capacity), slot.offset};
  }
  const Bytes used = mappings_.at(slot.number)
                         .bytes.last(canary_bytes + round_up(slot.bytes + slot.tail, alignment));
  return {used.first(canary_bytes), used.subspan(canary_bytes, slot.bytes),
          used.subspan(canary_bytes + slot.bytes)};
}

void GuardedSlots::fit_to(int64_t count) {
  for (auto next = mappings_.lower_bound(count); next != mappings_.end();) {
    const auto [number, mapping] = *next++;
    if (std::ssize(mapping.bytes) > largest_surplus) unmap(number);
  }
  const int64_t needed = end_of_first(count);
  if (needed <= file_size_ && file_size_ <= needed + largest_surplus) return;
  if (ftruncate(descriptor_, needed) < 0) {
    if (errno == EFBIG) throw FileSizeLimit{needed};
    throw std::bad_alloc();
  }
  file_size_ = needed;
}

void GuardedSlots::unmap(int64_t number) {
  const Bytes bytes = mappings_.extract(number).mapped().bytes;
  munmap(bytes.data() - guard_bytes, bytes.size() + 2 * guard_bytes);
}

}  // namespace ulpgate
