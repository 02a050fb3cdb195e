// The life of a worker's process, once it has its descriptors.
#pragma once

#include "worker/child/session.h"

namespace ulpgate {

// From now on, this process and its group are killed when the harness ends.
void end_with_the_harness();

// Opens the plugin, and answers the harness until it hangs up. `isa` is "" for the best.
[[noreturn]] void serve(const PluginSource& plugin, int threads, const char* isa, int device);

}  // namespace ulpgate
