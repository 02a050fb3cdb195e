// Finds tolerances and expected failures that are not needed, or that test the wrong thing.
#pragma once

#include "schedule/plan.h"

namespace ulpgate {

struct Advice {
  const Case* source;
  std::string subject;  // "rule 2's tolerance (rtol 1e-05, atol 0)"
  Words problems;       // none if it is sound, or could not be checked
  std::string instead;
  bool checked;  // it applied to something that ran here
};

// Each is tried on at least so many seeds, on every platform of the plan where it applies.
std::vector<Advice> audit(const Plan& plan, int64_t seeds, int64_t jobs);

}  // namespace ulpgate
