#pragma once

#include <string>
#include <vector>

#include "worker/protocol.h"

namespace ulpgate {

// The instruction sets that this process can use, the best last.
std::vector<std::string> usable_isas();

// Adds arch, cpu, caches and isa. They come from CPUID and sysconf, because under an emulator
// /proc and /sys describe the host.
void report_machine(Reply& reply);

}  // namespace ulpgate
