#pragma once

#include "conclude/publish.h"
#include "schedule/plan.h"

namespace ulpgate {

struct RunOptions {
  int jobs = 1;
  bool rejudge = false;
  Sampling sampling = Sampling::never;
  Publishing publishing = {};
  int64_t extra_calls = 0;
  bool may_be_recorded = false;  // by an update, or from its results file
};

// The results are in the plan's order, as are the calls of `in_order`, whatever the number of
// jobs. After an interrupt, they are those that were finished.
std::vector<Result> run_plan(const Plan& plan, const RunOptions& options,
                             const std::function<void(const Result&)>& in_order);

}  // namespace ulpgate
