#include "support/parallel.h"

#include <sched.h>

#include <atomic>
#include <mutex>
#include <semaphore>
#include <thread>
#include <vector>

#include "support/interrupt.h"

namespace ulpgate {

int core_count() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

void parallel_for(int64_t count, const std::function<void(int64_t)>& task) {
  static std::counting_semaphore<> spare_cores(core_count() - 1);
  std::atomic<int64_t> next = 0;
  std::exception_ptr error;
  std::once_flag first_error;
  const auto work = [&] {
    try {
      for (int64_t i = next++; i < count; i = next++) {
        throw_if_interrupted();
        task(i);
      }
    } catch (...) {
      next = count;
      std::call_once(first_error, [&] { error = std::current_exception(); });
    }
  };
  {
    // Tasks are far longer than the start of a thread, so there is no pool to keep.
    std::vector<std::jthread> helpers;
    while (std::ssize(helpers) + 1 < count && spare_cores.try_acquire()) {
      helpers.emplace_back([&] {
        work();
        spare_cores.release();
      });
    }
    work();
  }
  if (error) std::rethrow_exception(error);
}

}  // namespace ulpgate
