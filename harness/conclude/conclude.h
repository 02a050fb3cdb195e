#pragma once

#include "baseline/accuracy.h"
#include "call/attempt.h"
#include "results/result.h"

namespace ulpgate {

// Adds the findings of the baseline and the golden output to an attempt's, and derives the verdict
// from them all. The result has no words yet.
Result conclude(const Job& job, const Attempt& attempt, const Words& pooled_losses = {});

// What the attempt adds to its case's pools, which must be complete before it is concluded.
AccuracyChanges changes_to_pool(const Job& job, const Attempt& attempt);

}  // namespace ulpgate
