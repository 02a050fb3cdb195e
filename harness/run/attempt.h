// One instance through one worker: call, check the memory, judge, repeat, probe.
#pragma once

#include "judge/judge.h"
#include "run/plan.h"

namespace ulpgate {

struct AttemptOptions {
  bool rejudge;
  Explain explain;
  int64_t scratch_limit;
  bool keep_tensors = false;
};

struct Attempt {
  Record record;
  Words message = {};
  std::optional<ErrorPicture> picture = {};
  bool reused = false;
  // Copies from the first call, if they were asked for.
  Tensors inputs = {};
  Tensors outputs = {};

  void take(Finding finding, const Tensors& judged_outputs);
};

// What is known of a job before it runs; its verdict is a skip.
Record blank_record(const Job& job, const Problem& problem);

// After a wrong result the worker may be dead or damaged, and must not be used again.
Attempt attempt(Worker& worker, const Job& job, const Problem& problem,
                const AttemptOptions& options);

}  // namespace ulpgate
