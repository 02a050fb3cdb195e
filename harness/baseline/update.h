// Changes to the stored baselines.
#pragma once

#include <algorithm>

#include "baseline/compare.h"
#include "baseline/store.h"
#include "cases/suite.h"

namespace ulpgate {

struct UpdateOptions {
  Path folder;
  Path project;
  bool accept_regressions = false;
  std::string reason;
  bool refresh = false;  // replace the line of a nondeterministic kernel if it no longer is
  bool dry_run = false;
  std::function<void()> on_wait;  // called if another update holds the lock
  // By baseline file: the file of tests that it belongs to, in place of a case file.
  std::map<std::string, Path> test_files = {};
};

// What became of one machine's line.
struct LineChange {
  enum class Kind { unchanged, added, changed, renamed, removed, refused };

  enum class Refusal { none, wrong, other_golden, emulated, worse };

  Kind kind;
  std::string platform;
  std::string id;
  Refusal refusal = Refusal::none;
  std::string old_name = {};
  // Of a line that is changed or refused.
  std::optional<BaselineLine> before = {};
  std::optional<BaselineLine> now = {};
  Change change = Change::same;
  std::vector<Finding> losses = {};
};

inline bool any_refused(const std::vector<LineChange>& changes) {
  return std::ranges::count(changes, LineChange::Kind::refused, &LineChange::kind) > 0;
}

// Records every result that is neither wrong nor worse, and touches no other line. They are
// compared anew, with what is stored now. The suite tells which of them were renamed.
std::vector<LineChange> record_results(const Results& results, const Suite& suite,
                                       const UpdateOptions& options);

// Removes the missing lines, and moves those that were renamed.
std::vector<LineChange> prune(const Suite& suite, const Words& platforms,
                              const UpdateOptions& options);

}  // namespace ulpgate
