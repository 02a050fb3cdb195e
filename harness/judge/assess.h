// Decides whether one output is within its budget or tolerance.
#pragma once

#include "judge/finding.h"
#include "judge/score.h"
#include "reference/reference.h"

namespace ulpgate {

struct Assessment {
  Verdict verdict;
  bool within_budget;  // as scaled, and also where a tolerance replaced it
  ErrorStats error;
  double allowance;  // the budget, summed over the values
  bool errors_are_small;
};

Assessment assess(const Reference& reference, const Tensor& output, const Tolerance& tolerance);

}  // namespace ulpgate
