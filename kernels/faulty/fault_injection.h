// Faults that are not in any one op's mathematics, and so can be planted in all of them.
#pragma once

#include "faulty/array.h"

namespace ulpgate::kernels::faulty {

// What some of them depend on.
struct Circumstances {
  int threads = 1;
  std::string isa;
  int64_t calls_in_worker = 0;
  int64_t calls_of_problem = 0;
  int64_t largest_earlier_output = 0;
};

// Loads the inputs, runs the math and stores the outputs, with the chosen fault along the way.
void run_with_faults(const sdk::Call& call, const Math& math, const Circumstances& circumstances);

}  // namespace ulpgate::kernels::faulty
