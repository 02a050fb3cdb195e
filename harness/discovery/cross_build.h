// The worker and the plugins for a CPU of another architecture, which scripts/cross-build makes.
#pragma once

#include "worker/launch.h"

namespace ulpgate {

// Throws Unavailable, with the command to run, if there is no worker for the variant's CPU.
void require_worker_for(const Variant& variant);

// The launch with the worker, and the build of its plugin, that its variant's CPU can run. The Arm
// build of FOLDER/PATH.so is FOLDER/aarch64/PATH.so. Throws Unavailable.
Launch built_for_its_cpu(Launch launch);

}  // namespace ulpgate
