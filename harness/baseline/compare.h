// A result, as the line that it would be, against the stored lines.
#pragma once

#include "baseline/accuracy.h"
#include "results/result.h"

namespace ulpgate {

struct Comparison {
  const BaselineLine* line = nullptr;  // the one that decides; null if there is none
  Change change = Change::added;
  // One for each way in which a right result is worse.
  std::vector<Finding> losses = {};

  // Only then is a loss a regression.
  bool is_gated() const { return line != nullptr && line->is_own && change != Change::stale; }
};

// The machine's own line decides. Without one, those of the other machines do. `pooled_losses` are
// outputs, from Pools.
Comparison compare(History history, const BaselineLine& now, const Words& pooled_losses = {});

// What the result adds to its case's pools. Mostly nothing.
AccuracyChanges changes_to_pool(History history, const BaselineLine& now);

// Whether the line is a pass of this problem under the same rules, so that equal bits would pass.
bool may_vouch(const BaselineLine& stored, const Record& planned);
// Whether the bits are equal too.
bool vouches_for(const BaselineLine& stored, const Record& now);

}  // namespace ulpgate
