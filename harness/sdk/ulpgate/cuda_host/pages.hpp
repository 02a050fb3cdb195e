#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <cstddef>
#include <new>

namespace ulpgate::sdk::cuda_host {

// Memory between pages that fault. It ends at the upper ones.
class Pages {
 public:
  explicit Pages(size_t bytes) : bytes_((bytes + page() - 1) / page() * page()) {
    void* start = mmap(nullptr, bytes_ + 2 * guard, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED) throw std::bad_alloc();
    start_ = static_cast<std::byte*>(start);
    if (mprotect(start_ + guard, bytes_, PROT_READ | PROT_WRITE) != 0) {
      munmap(start_, bytes_ + 2 * guard);
      throw std::bad_alloc();
    }
  }
  Pages(const Pages&) = delete;
  Pages& operator=(const Pages&) = delete;
  ~Pages() { munmap(start_, bytes_ + 2 * guard); }

  std::byte* begin() const { return start_ + guard; }
  std::byte* end() const { return begin() + bytes_; }
  bool guards(const std::byte* address) const {
    return address >= start_ && address < end() + guard;
  }

 private:
  // A multiple of every page size: Arm has 4, 16 and 64 KiB.
  static constexpr size_t guard = 320 << 10;

  static size_t page() { return sysconf(_SC_PAGESIZE); }

  size_t bytes_;
  std::byte* start_;
};

}  // namespace ulpgate::sdk::cuda_host
