// Turns what a user has of a failure into something to run. Results files and bundles are data:
// they choose a back end and a variant only by name, among those that this project has.
#pragma once

#include "schedule/plan.h"

namespace ulpgate {

struct ReplayRequest {
  std::string source;       // a results file, a bundle, a folder, an id, or a case as JSON
  std::vector<Path> cases;  // where ids are looked up
  Words filters;
  Words after;
  TargetRequest targets;  // what it sets comes before what was recorded
  Path baselines;
};

struct Replay {
  std::shared_ptr<const Suite> suite;  // holds the instance's case
  Target target;
  Instance instance;
  std::vector<BaselineLine> stored = {};
  std::optional<Result> recorded = {};
  std::vector<Instance> before = {};
  // What could not be restored follows from these.
  std::optional<Platform> recorded_platform = {};
  int64_t predecessors_not_found = 0;
  std::shared_ptr<const Suite> project = {};  // holds the cases that ran before
  std::string why_not_its_architecture = {};  // if that was given up unasked

  Job job() const { return {&target, instance, stored}; }
};

// The value of --cpu that comes nearest to a recorded platform, or "".
std::string model_like(const Platform& recorded);

// One for each failure of the source, back end and variant. Throws InputError or Unavailable.
std::vector<Replay> find_replays(const ReplayRequest& request);

}  // namespace ulpgate
