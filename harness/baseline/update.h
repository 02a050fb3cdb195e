// Changes to the stored baselines.
#pragma once

#include "baseline/compare.h"
#include "baseline/store.h"
#include "cases/suite.h"

namespace ulpgate {

struct UpdateOptions {
  Path folder;
  bool accept_regressions = false;
  bool dry_run = false;
  std::function<void()> on_wait;  // called if another update holds the lock
};

// What became of one line.
struct LineChange {
  enum class Kind { unchanged, added, changed, removed, refused };

  enum class Refusal { none, wrong, other_golden, emulated, regressed };

  Kind kind;
  std::string platform;
  std::string id;
  Refusal refusal = Refusal::none;
  // Of a line that is changed or refused.
  std::optional<BaselineLine> before = {};
  std::optional<BaselineLine> now = {};
};

// Records every result that is neither wrong nor regressed, and touches no other line.
// Regressions are found anew, against what is stored now.
std::vector<LineChange> record_results(const Results& results, const UpdateOptions& options);

// Removes the lines that no case of the suite can produce on any platform. Where `covers` says
// that the suite would have held a baseline's case file and it does not, the file goes too.
std::vector<LineChange> prune(const Suite& suite, const Words& platforms,
                              const std::function<bool(const std::string& file)>& covers,
                              const UpdateOptions& options);

}  // namespace ulpgate
