#include "onednn_bugs.h"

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

// Its matmul misreads some scales, and rounds sums of u8 by u8: see cases/onednn-hunted.json.
bool has_hunted_bug(const Problem& problem) {
  if (problem.op != "matmul") return false;
  if (problem.inputs.at("b").dtype == DType::u8 && problem.outputs.at("y").dtype == DType::i32)
    return true;
  const auto varies = [&](const Operand& tensor) {
    return !tensor.quantisation.scale.empty() &&
           element_count(problem.shape(tensor.quantisation.scale)) > 1;
  };
  const auto varies_with_each_term = [&](const std::string& name) {
    const Operand& operand = problem.inputs.at(name);
    const size_t rank = operand.shape.size();
    const bool inner_is_last =
        rank == 1 || (name == "a") != problem.attributes.flag("transpose_" + name);
    const size_t inner = rank - (inner_is_last ? 1 : 2);
    return varies(operand) && operand.quantisation.block[inner] == 1 && operand.shape[inner] > 1;
  };
  return varies(problem.outputs.at("y")) || varies_with_each_term("a") ||
         varies_with_each_term("b");
}

}  // namespace

bool is_wrong_in_onednn(const Case& source, const Problem& problem, const std::string& version) {
  // oneDNN 2 also rounds inner results to bf16, in softmax and in pooling's gradients.
  return contains(wrong_ops, source.op) || may_saturate(source) || has_hunted_bug(problem) ||
         (problem.dtype == DType::bf16 && version.starts_with("2."));
}

}  // namespace ulpgate
