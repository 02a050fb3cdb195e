// What a case lets cuBLAS and cuDNN do, and what that means for the budget.
#pragma once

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

// Tensor cores truncate after each block of products, except in f64. NVIDIA does not document the
// block's size, so these are assumed: half the depth of sm_80's widest instruction for the type.
inline std::string tensor_core_arithmetic(Type type) {
  if (type == Type::f32) return R"({"inputs": "tf32", "truncating_block": 4})";
  // fp8 units keep far fewer bits than this allows.
  return type != Type::f64 && !info_of(type).is_integer() ? R"({"truncating_block": 8})" : "{}";
}

}  // namespace ulpgate::kernels::cuda
