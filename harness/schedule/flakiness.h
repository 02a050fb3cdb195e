// How often a failure comes again, and how hard a replay must try to see it.
//
// The calls of one process are not independent: a race may need that process's memory layout, or
// show only after many calls. So the effort is counted in workers, each of which makes as many
// calls as those that were measured.
#pragma once

#include "schedule/executor.h"

namespace ulpgate {

// `history` is what ran before the failure in its worker. It takes ten seconds at most, and after
// an interrupt gives what it has. The effort misses the failure less than once in 100 times, at the
// low end of the rate's interval.
Intermittent measure_flakiness(Executor& executor, const Job& job, const std::vector<Job>& history);

// Up to the first attempt that is wrong, which is flaky if it is not the first.
Attempt attempt_in_fresh_workers(Executor& executor, const Job& job, const AttemptOptions& options,
                                 int64_t workers, const std::vector<Job>& before);

}  // namespace ulpgate
