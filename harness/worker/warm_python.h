// Importing PyTorch takes seconds, and every failure asks for fresh workers. So one Python process
// imports a back end and calls none of its kernels, and the workers are forked from that one.
// python/ulpgate/_worker.py is the other side.
#pragma once

#include "worker/launch.h"

namespace ulpgate {

// Returns a child of this process that leads its own group, as `spawn` does. It is 0 if the worker
// must be spawned instead: it is not Python's, or its process cannot be forked. Throws Interrupted
// or Unavailable.
pid_t fork_from_warm_python(const Launch& launch, const Inherited& descriptors);

}  // namespace ulpgate
