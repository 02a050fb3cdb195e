// Shared memory. One block runs at a time, so each array needs only one copy.
//
// An array has pages of its own and ends at a guard page, or within 15 bytes of one. The rest of
// its pages hold a canary. So a stray access faults, or a write is found after the launch, or a
// read gets a NaN. Each block finds poison in the arrays, where a GPU has another block's values.
#pragma once

#include <list>
#include <ulpgate/cuda_host/memory.hpp>

namespace ulpgate::sdk::cuda_host {

// For a block: on any GPU, and on the largest ones after cudaFuncSetAttribute.
constexpr size_t default_shared_bytes = 48 << 10;
constexpr size_t most_shared_bytes = 227 << 10;
// Of the widest load. Kernels cast arrays of floats to float4, and a GPU's layout lets them.
constexpr size_t widest_access = 16;

constexpr const char* shared_limits =
    "a block has 48 KB of shared memory, or up to 227 KB if the rest is dynamic and "
    "cudaFuncSetAttribute allows it";

class SharedArray {
 public:
  SharedArray(const char* name, size_t bytes, size_t alignment) : name_(name), pages_(bytes) {
    place(pages_.end() - round_up(bytes, std::max(alignment, widest_access)), bytes);
  }

  const char* name() const { return name_; }
  const Pages& pages() const { return pages_; }
  std::byte* start() const { return start_; }
  size_t bytes() const { return bytes_; }

  void place(std::byte* start, size_t bytes) {
    start_ = start;
    bytes_ = bytes;
  }

  void lay_canary() const {
    for (const std::span<std::byte> margin : margins()) {
      for (std::byte& byte : margin) byte = canary_at(&byte);
    }
  }

  // The first byte of the canary that was overwritten, if any.
  const std::byte* damage() const {
    for (const std::span<std::byte> margin : margins()) {
      for (const std::byte& byte : margin) {
        if (byte != canary_at(&byte)) return &byte;
      }
    }
    return nullptr;
  }

  // A maximum or a minimum drops a NaN, so some blocks get huge numbers of either sign instead.
  void poison() const {
    constexpr std::array<int, 3> nan_huge_and_negative = {0xff, 0x7b, 0xfb};
    std::memset(start_, nan_huge_and_negative[launcher.turn() % 3], bytes_);
  }

  // For an address outside the array.
  Text locate(const std::byte* address) const {
    return formatted("byte %td, %s of %s, which has %zu bytes", address - start_,
                     address < start_ ? "before the start" : "past the end", name_, bytes_);
  }

 private:
  // Strays further away than this are rare, and a launch should not pay for them.
  static constexpr ptrdiff_t widest_margin = 4096;

  // A signalling NaN, which `+=` does not store back unchanged.
  static std::byte canary_at(const std::byte* address) {
    return reinterpret_cast<uintptr_t>(address) % 2 == 0 ? std::byte{0xa5} : std::byte{0xff};
  }

  std::array<std::span<std::byte>, 2> margins() const {
    std::byte* end = start_ + bytes_;
    return {std::span(start_ - std::min(start_ - pages_.begin(), widest_margin), start_),
            std::span(end, end + std::min(pages_.end() - end, widest_margin))};
  }

  const char* name_;
  Pages pages_;
  std::byte* start_ = nullptr;
  size_t bytes_ = 0;
};

class SharedMemory {
 public:
  // Which kernels use an array outside functions is not known, so every launch gets it.
  SharedArray& declare(const char* name, size_t bytes, size_t alignment, bool in_function) {
    SharedArray& array = arrays_.emplace_back(name, bytes, alignment);
    if (!in_function) outside_functions_.push_back(&array);
    return array;
  }

  // A thread has come to the array's declaration.
  void use(const SharedArray& array) {
    if (std::ranges::find(in_use_, &array) != in_use_.end()) return;
    admit(array);
    array.poison();
    static_bytes_ += array.bytes();
    if (static_bytes_ > default_shared_bytes || static_bytes_ + dynamic_bytes_ > limit_) {
      fault(cudaErrorInvalidValue,
            formatted("comes to %s, which makes %zu static and %zu dynamic bytes; %s", array.name(),
                      static_bytes_, dynamic_bytes_, shared_limits));
    }
  }

  // Dynamic shared memory moves with its size, to end at its guard page, unless it is pinned for
  // the sake of a reference that outlives a launch.
  void* dynamic() { return dynamic_array().start(); }
  void* pin_dynamic() {
    pinned_ = true;
    return dynamic_array().pages().begin();
  }

  // `limit` is for static and dynamic memory together.
  void begin_launch(size_t dynamic_bytes, size_t limit) {
    static_bytes_ = 0;
    dynamic_bytes_ = dynamic_bytes;
    limit_ = limit;
    in_use_.clear();
    for (const SharedArray* array : outside_functions_) admit(*array);
    if (dynamic_ == nullptr && dynamic_bytes == 0) return;
    const Pages& pages = dynamic_array().pages();
    dynamic_->place(pinned_ ? pages.begin() : pages.end() - round_up(dynamic_bytes, widest_access),
                    dynamic_bytes);
    admit(*dynamic_);
  }

  const std::vector<const SharedArray*>& in_use() const { return in_use_; }

 private:
  void admit(const SharedArray& array) {
    array.lay_canary();
    in_use_.push_back(&array);
  }

  SharedArray& dynamic_array() {
    if (dynamic_ == nullptr) {
      dynamic_ = &arrays_.emplace_back("dynamic shared memory", most_shared_bytes, widest_access);
      // This launch has asked for none, or it would exist.
      dynamic_->place(dynamic_->pages().end(), 0);
      admit(*dynamic_);
    }
    return *dynamic_;
  }

  std::list<SharedArray> arrays_;
  std::vector<const SharedArray*> outside_functions_;
  std::vector<const SharedArray*> in_use_;
  SharedArray* dynamic_ = nullptr;
  bool pinned_ = false;
  size_t static_bytes_ = 0;
  size_t dynamic_bytes_ = 0;
  size_t limit_ = 0;
};

inline SharedMemory shared_memory;

}  // namespace ulpgate::sdk::cuda_host
