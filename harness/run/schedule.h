#pragma once

#include <functional>

#include "run/plan.h"

namespace ulpgate {

struct RunOptions {
  int jobs = 1;
  bool rejudge = false;
  bool strict = false;
  // For repro lines: how the program was called, and the flags that a job does not imply.
  std::string program = "ulpgate";
  Words repro_flags = {};
};

// The results are in the plan's order, as are the calls of `on_result`, whatever the number of
// jobs. After an interrupt, they are those that were finished.
Results run_plan(const Plan& plan, const RunOptions& options,
                 const std::function<void(const Result&)>& on_result);

}  // namespace ulpgate
