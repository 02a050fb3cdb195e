// Tries the ways in which kernels get a sum wrong: a term that is missing or there twice, and an
// accumulator that is narrow, truncates or stalls.
#pragma once

#include "judge/trials.h"

namespace ulpgate {

struct WrongSum {
  std::optional<Slip> slip = {};
  // Whether a 16-bit accumulator's errors are not far smaller, and whether they are about as large.
  // The kernel may have one, and add in an order that was not tried.
  bool may_be_narrow = false;
  bool is_sized_as_narrow = false;
};

WrongSum find_wrong_sum(const Trials& trials);

// The one guess that there may be time for, if each value is a sum of millions of terms.
std::optional<Slip> find_stall(const Trials& trials);

}  // namespace ulpgate
