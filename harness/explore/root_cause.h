// Finds what a failure depends on, by changing one thing at a time in fresh workers.
#pragma once

#include "results/result.h"
#include "schedule/executor.h"

namespace ulpgate {

struct Suspect {
  Job job;
  std::vector<Job> history;  // what its worker ran before it
  // What the hunt saw of this case and type on this platform, by batch size.
  std::map<std::optional<int64_t>, Rate> rates;
  std::vector<const Target*> siblings;  // the same back end's other variants and builds
  // The same at this batch size, for each combination of the case's sweep.
  std::map<SweepPoint, Rate> swept_rates = {};
};

// If it is interrupted or meets an error, it gives the causes so far.
RootCause find_root_cause(Executor& executor, const Suspect& suspect);
// Only what differs between variants, for a failure that comes on every call. It may be
// interrupted.
RootCause compare_variants(Executor& executor, const Job& job);

}  // namespace ulpgate
