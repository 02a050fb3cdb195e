#pragma once

#include "worker/protocol.h"

namespace ulpgate {

// Adds arch, cpu, isa and, on x86, caches.
void report_machine(Reply& reply);

}  // namespace ulpgate
