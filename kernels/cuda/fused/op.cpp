#include "cuda/fused/op.h"

namespace ulpgate::kernels::cuda {
namespace {

// The sizes that each letter stands for, from the first tensor that has it.
using Letters = std::map<char, Sizes>;

bool fits(const Sizes& shape, const std::string& axes, Letters& letters) {
  const int64_t spare = std::ssize(shape) - std::ssize(axes);
  if (axes.starts_with('*') ? spare < -1 : spare != 0) return false;
  auto next = shape.begin();
  for (const char letter : axes) {
    const Sizes sizes(next, next + (letter == '*' ? spare + 1 : 1));
    if (letters.try_emplace(letter, sizes).first->second != sizes) return false;
    next += std::ssize(sizes);
  }
  return true;
}

void require_tensors(const FusedOp& op, const std::vector<FusedOp::Tensor>& wanted,
                     const std::vector<sdk::TensorView>& given, Letters& letters) {
  const auto refuse = [&](const std::string& what) {
    throw sdk::Unsupported("no " + op.name + " kernel " + what);
  };
  for (const FusedOp::Tensor& tensor : wanted) {
    const auto found = std::ranges::find(given, tensor.name, &sdk::TensorView::name);
    if (found == given.end()) refuse("without " + tensor.name);
    if (std::ranges::count(tensor.types, found->type()) == 0)
      refuse("for " + tensor.name + " in " + name_of(found->type()));
    if (!fits(found->shape(), tensor.axes, letters)) refuse("for this shape of " + tensor.name);
  }
  if (given.size() > wanted.size()) refuse("with further tensors");
}

sdk::Kernel plan(const FusedOp& op, const Call& call) {
  Letters letters = {{'1', {1}}};
  require_tensors(op, op.inputs, call.inputs(), letters);
  require_tensors(op, op.outputs, call.outputs(), letters);
  for (const std::string& name : op.attributes) {
    if (!call.attributes().has(name))
      throw sdk::Unsupported("no " + op.name + " kernel without the attribute " + name);
  }
  call.require_dense();
  call.require_no_epilogue();
  if (op.in_place == InPlace::no) call.require_out_of_place();
  if (op.require_limits != nullptr) op.require_limits(call);
  call.report("implementation", "fused");
  // CUDA refuses a grid of no blocks.
  const auto is_empty = [](const sdk::TensorView& output) { return output.count() == 0; };
  if (std::ranges::all_of(call.outputs(), is_empty)) return [](const Call&) {};
  return op.kernel;
}

}  // namespace

void offer_fused_ops(sdk::Backend& backend) {
  for (const FusedOps& family :
       {adam_ops(), add_rmsnorm_ops(), expert_ops(), gated_ops(), linear_loss_ops(),
        paged_attention_ops(), quantizing_ops(), rope_ops(), scan_ops()}) {
    for (const FusedOp& op : family) {
      backend.own_ops.push_back(op.name);
      backend.planners[op.name] = [op](const Call& call) { return plan(op, call); };
      backend.takes[op.name].types = sdk::all_types();
    }
  }
}

}  // namespace ulpgate::kernels::cuda
