// What a run will do. Making it checks all the input, before any kernel runs.
#pragma once

#include <deque>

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
  Path project;
};

class Plan {
 public:
  // Throws InputError, also if nothing is selected, or Unavailable.
  explicit Plan(const Selection& selection);
  Plan(const Plan&) = delete;
  Plan& operator=(const Plan&) = delete;

  const Suite& suite() const { return suite_; }
  // Within the selection and the shard.
  const std::vector<MissingLine>& missing() const { return missing_; }
  const Targets& targets() const { return targets_; }
  // Target by target, so that workers are seldom exchanged.
  const std::vector<Job>& jobs() const { return jobs_; }
  // Those whose ops are not built in, of every shard.
  const std::vector<Job>& own_op_jobs() const { return own_op_jobs_; }

 private:
  // Returns whether the filters match any instance, of any shard.
  bool add_jobs(const Target& target, const Selection& selection);

  Suite suite_;
  Targets targets_;
  std::deque<std::vector<BaselineLine>> histories_;
  std::vector<MissingLine> missing_;
  std::vector<Job> jobs_;
  std::vector<Job> own_op_jobs_;
};

bool passes_filters(const Words& filters, const std::string& id, const std::string& case_name);

}  // namespace ulpgate
