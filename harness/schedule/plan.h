// What a run will do. Making it checks all the input, before any kernel runs.
#pragma once

#include "baseline/store.h"
#include "call/job.h"
#include "cases/suite.h"

#include "results/result.h"

namespace ulpgate {

struct Selection {
  std::vector<Path> paths;
  Words filters;  // globs, of which one must match an instance's id or its case's name
  Shard shard;
  TargetRequest targets;
  Path baselines;
};

class Plan {
 public:
  // Throws InputError, also if nothing is selected, or Unavailable.
  explicit Plan(const Selection& selection);
  Plan(const Plan&) = delete;
  Plan& operator=(const Plan&) = delete;

  const Targets& targets() const { return targets_; }
  // Target by target, so that workers are seldom exchanged.
  const std::vector<Job>& jobs() const { return jobs_; }
  // Those whose ops are not built in, of every shard.
  const std::vector<Job>& own_op_jobs() const { return own_op_jobs_; }

 private:
  Suite suite_;
  Targets targets_;
  BaselineReader baselines_;
  std::vector<Job> jobs_;
  std::vector<Job> own_op_jobs_;
};

bool passes_filters(const Words& filters, const std::string& id, const std::string& case_name);

}  // namespace ulpgate
