#pragma once

#include "schedule/executor.h"

namespace ulpgate {

// A case of one instance, where it fails, and how.
struct Failure {
  Case source;
  Target target;
  Attempt attempt;
  SweepPoint lowered_sweep = {};  // the swept values, before they were written out

  Job job() const { return {&target, instances_on(source, target.platform).front()}; }
};

// Makes it the simplest case and variant that still fail with the same symptom and, until the
// variant changes, in the same kernel. A flaky failure needs enough `repeats` to show. If it is
// interrupted, the failure is the simplest so far.
void shrink(Executor& executor, Failure& failure, const AttemptOptions& options);

}  // namespace ulpgate
