// cuda-host has no compute capability, and the plugins over it need one.
#include <ulpgate/compute_capability.hpp>

#include "pretence.h"

[[gnu::constructor]] static void pretend_capability() {
  ulpgate::sdk::gpu::opened_capability = ulpgate::test::pretended_sm();
}
