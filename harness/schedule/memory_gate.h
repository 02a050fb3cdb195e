#pragma once

#include <condition_variable>
#include <cstdint>
#include <mutex>

namespace ulpgate {

// Nine tenths of what is free now, on the machine and in this process's control group.
int64_t usable_memory();

// Lets jobs run side by side only while they fit in memory together.
class MemoryGate {
 public:
  explicit MemoryGate(int64_t total) : total_(total), free_(total) {}

  int64_t total() const { return total_; }

  // Waits for the bytes, or for all there are, and holds them while it lives.
  class Ticket {
   public:
    Ticket(MemoryGate& gate, int64_t bytes);
    Ticket(const Ticket&) = delete;
    Ticket& operator=(const Ticket&) = delete;
    ~Ticket();

   private:
    MemoryGate& gate_;
    int64_t bytes_;
  };

 private:
  int64_t total_;
  int64_t free_;
  std::mutex mutex_;
  std::condition_variable freed_;
};

}  // namespace ulpgate
