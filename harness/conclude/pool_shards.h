#pragma once

#include "results/result.h"

namespace ulpgate {

// Each shard has pooled its own part of a case. This pools the whole, and marks the losses that
// only the whole shows. `describe` gives a finding's words.
void pool_shards(Results& merged, const std::function<Words(const Finding&)>& describe);

}  // namespace ulpgate
