#pragma once

#include "call/kernel.h"
#include "worker/kernel_buffers.h"

namespace ulpgate {

// A kernel in a worker, between guarded buffers.
std::unique_ptr<Kernel> kernel_in(std::shared_ptr<Worker> worker, const Problem& problem,
                                  Options options, int64_t scratch_limit,
                                  bool deterministic = false);

}  // namespace ulpgate
