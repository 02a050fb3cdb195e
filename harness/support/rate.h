#pragma once

#include <cstdint>
#include <utility>

namespace ulpgate {

// How often something failed, with its 95% Wilson interval.
struct Rate {
  int64_t failures = 0;
  int64_t trials = 0;

  Rate& operator+=(const Rate& more) {
    return *this = {failures + more.failures, trials + more.trials};
  }
  std::pair<double, double> interval() const;
};

}  // namespace ulpgate
