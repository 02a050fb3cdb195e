// What a case lets cuBLAS and cuDNN do, and what that means for the budget.
#pragma once

#include <ulpgate/compute_capability.hpp>
#include <ulpgate/matrix_units.hpp>

#include "common/setting.h"
#include "cuda/array.h"

namespace ulpgate::kernels::cuda {

enum class Math { standard, pedantic, tf32 };

inline const Setting math_setting = {"math", "ULPGATE_CUDA_MATH", {"standard", "pedantic", "tf32"}};

inline Math math_of(const Call& call) {
  const auto math = math_setting.read<Math>(call);
  if (math == Math::tf32 && (call.type() != Type::f32 || !call.is_plain()))
    throw sdk::Unsupported("TF32 is for f32");
  return math;
}

inline bool allows_tensor_cores(Type type, Math math) {
  return type == Type::f32 ? math == Math::tf32 : math != Math::pedantic;
}

// Those of the open GPU. In f64 and on integers they add as any other kernel does.
inline std::string tensor_core_arithmetic(Type type) {
  const std::string gpu(sdk::gpu_like(sdk::gpu::compute_capability()));
  if (gpu.empty() || type == Type::f64 || info_of(type).is_integer()) return "{}";
  const sdk::MatrixUnit* unit = sdk::find_matrix_unit(gpu, type);
  // cuBLASLt promotes unless it is asked for fast accumulation. NVIDIA does not say how often.
  const bool promotes = unit != nullptr && unit->is_short();
  return R"({"tensor_core": ")" + gpu + (promotes ? R"(", "promote_every": 128})" : R"("})");
}

}  // namespace ulpgate::kernels::cuda
