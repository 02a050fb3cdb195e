// cuBLAS and cuBLASLt behind one interface.
#pragma once

#include "cublas/arguments.h"
#include "cuda/math_mode.h"

namespace ulpgate::kernels::cublas {

using cuda::Math;
using sdk::Type;

// What frameworks give the library on recent GPUs. Its choice of algorithm depends on it.
constexpr size_t workspace_bytes = 32 << 20;

struct Task {
  BatchedGemm batched;
  Type inputs;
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
};

// A way to run the pieces of a task.
struct Multiplier {
  std::string name;
  bool on_tensor_cores;
  std::function<void(const Operands&)> run;
};

void report_version(const sdk::Host& host);

// Each throws Unsupported if its library has no kernel for the task.
Multiplier with_cublas(const Task& task);
Multiplier with_cublas_lt(const Task& task);

}  // namespace ulpgate::kernels::cublas
