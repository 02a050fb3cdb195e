// What each thread is busy with, for the progress lines of a long run.
#pragma once

#include <atomic>
#include <cstdint>
#include <string>
#include <thread>

#include "support/text.h"

namespace ulpgate {

// It lasts as long as this object does. One that is made inside another is a part of that.
class Activity {
 public:
  explicit Activity(std::string name, int64_t steps = 0);
  Activity(const Activity&) = delete;
  Activity& operator=(const Activity&) = delete;
  ~Activity();

  // On any thread.
  void count_step() { ++done_; }

  // One for each busy thread, such as "norm:f32:seed=1, judging, 40%".
  static Words all();

 private:
  std::string name_;
  int64_t steps_;
  std::atomic<int64_t> done_ = 0;
  std::thread::id thread_ = std::this_thread::get_id();
};

}  // namespace ulpgate
