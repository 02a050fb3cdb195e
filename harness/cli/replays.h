// What repro and shrink share: they start from the same sources.
#pragma once

#include "call/attempt.h"
#include "cli/command.h"
#include "explore/replay.h"

namespace ulpgate {

Flags replay_flags();
std::vector<Replay> replays_of(const Arguments& arguments);
// As the flags say, or else as a flaky result needs. One worker can make the calls of them all.
Effort effort_for(const Arguments& arguments, const Replay& replay, bool in_one_worker);
// One instance has no pool, but the same bits are the same loss.
Words recorded_losses(const Replay& replay, const Attempt& done);

}  // namespace ulpgate
