// A case of steps through a back end: each step is an attempt on the inputs that it really
// received.
#pragma once

#include "call/attempt.h"

namespace ulpgate {

// `fallback` starts the worker of the case's second back end, if it is needed.
Attempt attempt_steps(Worker& worker, const std::function<Worker&()>& fallback, const Job& job,
                      const Problem& whole, const AttemptOptions& options);

}  // namespace ulpgate
