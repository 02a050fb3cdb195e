// cuBLAS and cuBLASLt behind one interface.
#pragma once

#include "cublas/arguments.h"
#include "cuda/capability.h"

namespace ulpgate::kernels::cublas {

using cuda::Math;
using sdk::Type;

// What NVIDIA recommends. The library's choice of algorithm depends on it.
inline size_t workspace_bytes() { return (sdk::gpu::compute_capability() >= 90 ? 32 : 4) << 20; }

inline bool is_fp8(Type type) { return type == Type::f8e4m3 || type == Type::f8e5m2; }

struct Task {
  BatchedGemm batched;
  Type first;
  Type second;
  Type output;
  Math math;
};

struct Operands {
  const void* first;
  const void* second;
  void* y;
  bool accumulates;
  void* workspace;
  void* stream;
  // Scalars on the device, for fp8.
  const void* first_scale = nullptr;
  const void* second_scale = nullptr;
};

// A way to run the pieces of a task.
struct Multiplier {
  std::string name;
  bool on_tensor_cores;
  std::function<void(const Operands&)> run;
};

// Each makes its library's handle, or throws Unsupported. The first also reports the version.
void open_cublas(const sdk::Host& host);
void open_cublas_lt();

// Each throws Unsupported if its library has no kernel for the task.
Multiplier with_cublas(const Task& task);
Multiplier with_cublas_lt(const Task& task);

enum class Library { cublas, cublas_lt };
inline const Setting library_setting = {
    "library", "ULPGATE_CUBLAS_LIBRARY", {"cublas", "cublaslt"}};

// As the case's options say, though only cuBLASLt has fp8. Declares its arithmetic.
inline Multiplier choose_multiplier(const sdk::Call& call, const Task& task) {
  cuda::require_gpu_for(task.first, task.math);
  const bool classic =
      library_setting.read<Library>(call) == Library::cublas && !is_fp8(task.first);
  Multiplier chosen = classic ? with_cublas(task) : with_cublas_lt(task);
  if (chosen.on_tensor_cores) call.report("arithmetic", cuda::tensor_core_arithmetic(task.first));
  return chosen;
}

}  // namespace ulpgate::kernels::cublas
