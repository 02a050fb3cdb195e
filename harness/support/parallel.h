#pragma once

#include <cstdint>
#include <functional>

namespace ulpgate {

// The cores that this process may use.
int core_count();

// Calls task(0) ... task(count - 1), here and on the cores that no other such loop is using.
// Rethrows the first exception, and throws Interrupted between tasks.
void parallel_for(int64_t count, const std::function<void(int64_t)>& task);

}  // namespace ulpgate
