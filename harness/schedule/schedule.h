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
  // Each worker there has a context, with hundreds of megabytes of the GPU's memory.
  int jobs_on_gpu = 1;
};

// For a search that goes back and forth among the targets.
int jobs_for(const Targets& targets, const RunOptions& options);

// The results are in the plan's order, as are the calls of `in_order`, whatever the number of
// jobs. After an interrupt, they are those that were finished.
ResultList run_plan(const Plan& plan, const RunOptions& options,
                    const std::function<void(const Result&)>& in_order);

}  // namespace ulpgate
