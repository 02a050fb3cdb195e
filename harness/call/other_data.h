// The inputs of the second call, for an op that has no exact probe.
//
// They must differ from the first enough that an old result is wrong, and must not take a sound
// kernel anywhere that the case did not ask it to go. So each input keeps its own values, in the
// reverse order: every range and domain holds, integers stay integers, and labels stay classes. NaN
// and infinities keep their places, and masks do not change.
#pragma once

#include "cases/instance.h"

namespace ulpgate {

// Changes a step's inputs in place. Returns false if they allow no other data, as when all are
// zero.
bool make_other_data(const Instance& instance, const Problem& step, const Tensors& inputs);

}  // namespace ulpgate
