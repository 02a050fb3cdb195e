#pragma once

#include "call/kernel.h"
#include "ops/op.h"
#include "worker/kernel_buffers.h"

namespace ulpgate {

// A kernel in a worker, between guarded buffers.
std::unique_ptr<Kernel> kernel_in(std::shared_ptr<Worker> worker, const Problem& problem,
                                  Options options, int64_t scratch_limit,
                                  bool deterministic = false);

// The SDK of ABI 1 takes any integer for i32, looks at one tensor's type, and ignores attributes
// that it does not know. This is the type or attribute that a plugin might so misread and has not
// asked for, or "" if there is none. `find` looks an op up.
std::string unreadable_part(const Problem& problem, const Reply& handshake,
                            const std::function<const Op*(const std::string&)>& find = find_op);

}  // namespace ulpgate
