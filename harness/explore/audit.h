// Finds tolerances and expected failures that are not needed, or that test the wrong thing.
#pragma once

#include <set>

#include "schedule/plan.h"

namespace ulpgate {

// What was found of one tolerance or expected failure.
struct AuditedRule {
  enum class Problem {
    not_needed,
    zeros_pass,
    dropped_term_passes,
    tighter_than_budget,
    declarable
  };

  const Case* source;
  std::optional<size_t> rule;          // from 0; none for the case's own
  std::optional<Tolerance> tolerance;  // none for an expected failure
  bool checked = false;                // it applied to something that ran here
  std::set<Problem> problems = {};

  // Of a tolerance: the runs without it, and what they would need.
  Rate without = {};
  std::optional<Arithmetic> declaration = {};
  double scale = 1;
  // Of an expected failure: where it never came.
  std::vector<std::pair<const Target*, Rate>> absent_on = {};
};

// Each is tried on at least so many seeds, on every platform of the plan where it applies.
std::vector<AuditedRule> audit(const Plan& plan, int64_t seeds, int64_t jobs);

}  // namespace ulpgate
