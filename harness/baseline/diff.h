// Two stored states of a platform against each other, or two platforms.
#pragma once

#include "baseline/baseline.h"
#include "baseline/compare.h"

namespace ulpgate {

// A platform's baselines, by file.
using Snapshot = std::map<std::string, Baseline>;

struct LineDiff {
  // From the one that most needs a look.
  enum class State { worse, gone, drift, stale, added, renamed, same };

  State state;
  std::string id;
  std::string old_id = {};  // if it is another
  std::optional<BaselineLine> before = {};
  std::optional<BaselineLine> now = {};
  Words cpus = {};  // that have the line, where the file has several machines
  bool forgets_best = false;
};

inline const Words diff_state_names = {"worse", "gone", "drift", "stale", "new", "renamed", "same"};

inline const std::string& name_of(LineDiff::State state) {
  return diff_state_names[static_cast<size_t>(state)];
}

struct PlatformDiff {
  std::string platform;
  std::vector<LineDiff> lines = {};
  // Of the machines and their versions, each once.
  std::vector<Difference> differences = {};
  Words new_machines = {};
};

// Each line is compared as a run on each of its machines would compare it, and the worst is told.
// Of one platform, a machine's record can be gone while the instance remains.
PlatformDiff diff_snapshots(const Snapshot& before, const Snapshot& after, bool of_one_platform);

}  // namespace ulpgate
