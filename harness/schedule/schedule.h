#pragma once

#include <functional>

#include "bundle/evidence.h"

namespace ulpgate {

struct RunOptions {
  int jobs = 1;
  bool rejudge = false;
  bool strict = false;
  EvidenceOptions evidence = {};
  Sampling sampling = Sampling::never;
};

// The results are in the plan's order, as are the calls of `on_result`, whatever the number of
// jobs. After an interrupt, they are those that were finished.
Results run_plan(const Plan& plan, const RunOptions& options,
                 const std::function<void(const Result&)>& on_result);

}  // namespace ulpgate
