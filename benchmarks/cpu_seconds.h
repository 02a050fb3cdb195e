#pragma once

#include <ctime>
#include <functional>

namespace ulpgate {

// Of all threads.
inline double cpu_seconds(const std::function<void()>& work) {
  const std::clock_t start = std::clock();
  work();
  return static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
}

}  // namespace ulpgate
