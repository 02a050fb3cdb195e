#include "onednn_bugs.h"

#include <algorithm>

#include "ops/window.h"

namespace ulpgate {
namespace {

// cases/onednn-bugs.json shows each.
const Words wrong_ops = {"log", "log_softmax", "log_softmax_grad", "rms_norm_grad"};

// Without VNNI, oneDNN documents that it saturates on weights of 8 bits, and that it halves them
// in a convolution of i8 by i8.
bool may_saturate(const Case& source) {
  const bool conv = source.op == "conv";
  if (!conv && source.op != "matmul") return false;
  const TensorSpec& weights = source.inputs.at(conv ? "w" : "b");
  const std::optional<DType> activations = source.inputs.at(conv ? "x" : "a").dtype;
  return weights.dtype == DType::i8 && activations &&
         (!weights.fill || (conv && activations == DType::i8));
}

// It documents that it adds the shares of overlapping windows in bf16.
bool adds_in_bf16(const Problem& problem) {
  return problem.op == "average_pool_grad" && problem.dtype == DType::bf16 &&
         std::ranges::any_of(window_axes(problem.attributes),
                             [](const WindowAxis& axis) { return axis.extent() > axis.stride; });
}

// These show in cases/onednn-hunted.json.
bool has_hunted_bug(const Problem& problem) {
  if (problem.op != "matmul") return false;
  const auto scales_of = [&](const Operand& tensor) {
    return tensor.quantisation.scale.empty() ? Shape() : problem.shape(tensor.quantisation.scale);
  };
  const auto varies_with_each_term = [&](const std::string& name) {
    const Operand& operand = problem.inputs.at(name);
    const size_t rank = operand.shape.size();
    const bool inner_is_last =
        rank == 1 || (name == "a") != problem.attributes.flag("transpose_" + name);
    const size_t inner = rank - (inner_is_last ? 1 : 2);
    return element_count(scales_of(operand)) > 1 && operand.quantisation.block[inner] == 1 &&
           operand.shape[inner] > 1;
  };
  const Operand& b = problem.inputs.at("b");
  const Operand& y = problem.outputs.at("y");
  const Shape scales = scales_of(b);
  const bool on_one_batch_axis = scales.size() == 4 && (scales[0] > 1) != (scales[1] > 1);
  return element_count(scales_of(y)) > 1 || varies_with_each_term("a") ||
         varies_with_each_term("b") || on_one_batch_axis ||
         (b.dtype == DType::u8 && y.dtype == DType::i32) ||
         (info_of(b.dtype).bits == 4 && b.shape.back() % 2 != 0);
}

}  // namespace

bool is_wrong_in_onednn(const Case& source, const Problem& problem, const std::string& version) {
  // oneDNN 2 also rounds inner results to bf16, in softmax and in pooling's gradients.
  return contains(wrong_ops, source.op) || may_saturate(source) || adds_in_bf16(problem) ||
         has_hunted_bug(problem) || (problem.dtype == DType::bf16 && version.starts_with("2."));
}

}  // namespace ulpgate
