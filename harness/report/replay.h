#pragma once

#include "explore/replay.h"

namespace ulpgate {

// What could not be restored and how to come closer, and whether the bits are the recorded ones.
Words compare_with_record(const Replay& replay, const Result& result);

}  // namespace ulpgate
