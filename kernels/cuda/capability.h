// What NVIDIA's libraries can do only on later GPUs.
#pragma once

#include <ulpgate/compute_capability.hpp>

#include "cuda/math_mode.h"

namespace ulpgate::kernels::cuda {

inline std::string sm_name(int capability = sdk::gpu::compute_capability()) {
  return "sm_" + std::to_string(capability);
}

// Throws Unsupported. A library would refuse with a bare status, or quietly use other units.
inline void require_gpu_for(Type operands, Math math) {
  const auto require = [](int least, const std::string& what) {
    if (sdk::gpu::compute_capability() >= least) return;
    throw sdk::Unsupported(what + " needs " + sm_name(least) + " or later, and this GPU is " +
                           sm_name());
  };
  if (math == Math::tf32) require(80, "TF32");
  if (operands == Type::bf16) require(80, "bf16");
  if (operands == Type::f8e4m3 || operands == Type::f8e5m2) require(89, "fp8");
}

}  // namespace ulpgate::kernels::cuda
