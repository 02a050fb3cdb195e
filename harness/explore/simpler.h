// The steps by which a case is shrunk. Any step that gives no valid case is left out.
#pragma once

#include "cases/instance.h"

namespace ulpgate {

// A case of this one instance, with its batch size written out and its rules applied.
Case pinned(const Instance& instance);

// Valid cases with one swept size lowered, wherever it is used.
std::vector<Case> smaller_points(const Case& source);

// Of a case without a sweep: valid cases that are each simpler in one way, the boldest first. No
// size becomes 0, for an empty tensor is a fault of its own kind.
std::vector<Case> simpler_cases(const Case& source);

}  // namespace ulpgate
