// What a run will do. Making it checks all the input, before any kernel runs.
#pragma once

#include "baseline/store.h"
#include "cases/instance.h"
#include "cases/suite.h"
#include "discovery/target.h"
#include "results/result.h"

namespace ulpgate {

struct Selection {
  std::vector<Path> paths;
  Words filters;  // globs, of which one must match an instance's id or its case's name
  Shard shard;
  TargetRequest targets;
  Path baselines;
};

struct Job {
  const Target* target;
  Instance instance;
  const Entry* stored;  // null if there is none

  Options options() const;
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

 private:
  Suite suite_;
  Targets targets_;
  BaselineReader baselines_;
  std::vector<Job> jobs_;
};

bool passes_filters(const Words& filters, const std::string& id, const std::string& case_name);

}  // namespace ulpgate
