// Keeps from a plugin the problems that it was not built to read.
#pragma once

#include "ops/op.h"
#include "worker/protocol.h"

namespace ulpgate {

// The SDK of ABI 1 takes any integer for i32, looks at one tensor's type, and ignores attributes
// that it does not know. This is the type or attribute that a plugin might so misread and has not
// asked for, or "" if there is none. `find` looks an op up.
std::string unreadable_part(const Problem& problem, const Reply& handshake,
                            const std::function<const Op*(const std::string&)>& find = find_op);

}  // namespace ulpgate
