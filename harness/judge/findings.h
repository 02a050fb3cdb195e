// The one place where a verdict is decided.
#pragma once

#include <span>

#include "judge/finding.h"

namespace ulpgate {

// All that was found about one instance. Findings can be added, but not changed or taken back.
class Findings {
 public:
  void add(Finding finding);

  // The gravest of them, so no later finding can improve it. Without any, nothing ran: a skip.
  Verdict verdict() const { return gravest_.value_or(Verdict::skip); }
  // The same as xfail or xpass, if a rule expects some verdicts. It must name every wrong
  // finding's, unless it is flaky. No rule excuses the harness's own error, or a back end that did
  // not open.
  Verdict verdict(std::span<const Verdict> expected) const;

  // Nothing is wrong and nothing was skipped, so the checks may go on.
  bool all_clear() const { return all_clear_; }

  auto begin() const { return list_.begin(); }
  auto end() const { return list_.end(); }

  // Of the wrong findings, the first of the earliest step. Null if there is none.
  const Finding* first_wrong() const;
  bool has(CallFailure::Kind kind) const;

 private:
  std::vector<Finding> list_;
  std::optional<Verdict> gravest_;
  bool all_clear_ = true;
};

// The way in which a result is wrong. Hunts group failures by it.
enum class Symptom {
  none,
  memory,
  values,
  precision,
  error,
  timeout,
  varying_bits,
  floating_point_state
};

Symptom symptom_of(const Findings& findings);

// The verdict follows from the kind, though a lost worker may also be a timeout.
Finding call_failure(CallFailure failure);

}  // namespace ulpgate
