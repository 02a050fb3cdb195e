// The fused ops of cases/llm.json. The harness knows them only by a case's formula, so it cannot
// tell whether a problem suits the kernel: each op lists what it takes.
#pragma once

#include "cuda/kernels.h"

namespace ulpgate::kernels::cuda {

struct FusedOp {
  struct Tensor {
    std::string name;
    // A letter for each axis, which stands for one size throughout the op. "1" is a size of 1, and
    // a leading "*" is any number of axes.
    std::string axes;
    std::vector<Type> types = {Type::f32, Type::f16, Type::bf16};
  };

  std::string name;
  // Never called if every output is empty.
  sdk::Kernel kernel;
  std::vector<Tensor> inputs;
  std::vector<Tensor> outputs;
  std::vector<std::string> attributes = {};
  InPlace in_place = InPlace::no;
  // Throws Unsupported for what the lists above cannot rule out.
  void (*require_limits)(const Call&) = nullptr;
};

using FusedOps = std::vector<FusedOp>;

FusedOps adam_ops();
FusedOps add_rmsnorm_ops();
FusedOps expert_ops();
FusedOps gated_ops();
FusedOps linear_loss_ops();
FusedOps paged_attention_ops();
FusedOps quantizing_ops();
FusedOps rope_ops();
FusedOps scan_ops();

void offer_fused_ops(sdk::Backend& backend);

}  // namespace ulpgate::kernels::cuda
