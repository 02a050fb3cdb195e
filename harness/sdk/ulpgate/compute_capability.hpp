// The generation of the open GPU. cuda.hpp includes this, and so can code that needs no toolkit.
#pragma once

namespace ulpgate::sdk::gpu {

// Opening the device sets it.
inline int opened_capability = 0;

// 90 for sm_90. It is 0 on cuda-host, and before the device is open.
inline int compute_capability() { return opened_capability; }

}  // namespace ulpgate::sdk::gpu
