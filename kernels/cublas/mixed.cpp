#include "cublas/mixed.h"

#include "common/types.h"
#include "cuda/convert.h"

namespace ulpgate::kernels::cublas {
namespace {

using cuda::Array;
using sdk::Call;
using sdk::TensorView;
using sdk::Unsupported;

// Only a scale that is the same along the sum can be applied after it.
void require_outer_scale(const Call& call, const std::string& operand) {
  const TensorView tensor = call.input(operand);
  if (!tensor.zero_point().empty()) throw Unsupported("cuBLAS has no zero points");
  if (tensor.scale().empty() || call.input(tensor.scale()).count() == 1) return;
  const MatmulOperands operands(call);
  const Sizes sizes = operands.like_operand(operand, tensor).layout.shape;
  const Sizes counts = operands.like_operand(operand, call.input(tensor.scale())).layout.shape;
  const size_t inner = sizes.size() - (operand == "a" ? 1 : 2);
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    if (counts[axis] != 1 && (axis == inner || counts[axis] != sizes[axis]))
      throw Unsupported("only a scale for the whole tensor, or for each row of a or column of b");
  }
}

bool library_scales(const Call& call, const std::string& operand) {
  const TensorView tensor = call.input(operand);
  if (!is_fp8(tensor.type()) || tensor.scale().empty()) return false;
  const TensorView scale = call.input(tensor.scale());
  return scale.count() == 1 && scale.type() == Type::f32 && !scale.is_quantized();
}

bool needs_own_scaling(const Call& call, const std::string& operand) {
  return !call.input(operand).scale().empty() && !library_scales(call, operand);
}

Type sums_type(const Call& call) {
  const Type a = call.input("a").type();
  const Type b = call.input("b").type();
  if (is_fp8(a) && is_fp8(b)) return Type::f32;
  if (a != b || (a != Type::i8 && !is_plain_float(a)))
    throw Unsupported("cuBLAS does not multiply " + name_of(a) + " by " + name_of(b));
  return a == Type::i8 ? Type::i32 : cuda::accumulator_of(a);
}

bool library_writes_output(const Call& call) {
  const Type y = call.output().type();
  const bool has_type =
      y == sums_type(call) || (is_fp8(call.input("a").type()) && cuda::is_narrow(y));
  return has_type && !call.output().is_quantized() && !call.has_input("bias") &&
         !needs_own_scaling(call, "a") && !needs_own_scaling(call, "b");
}

void finish(const Call& call, const Array& sums) {
  const MatmulOperands operands(call);
  const Type real = working_type(call);
  const Array values = cuda::converted(call, sums, real);
  for (const std::string operand : {"a", "b"}) {
    if (!needs_own_scaling(call, operand)) continue;
    Array scale = cuda::dequantized(call, call.input(call.input(operand).scale()), real);
    if (scale.layout.rank() > 0) scale.layout = operands.like_operand(operand, scale.layout);
    cuda::multiply(values, scale, values);
  }
  if (call.has_input("bias")) {
    Array bias = cuda::dequantized(call, call.input("bias"), real);
    bias.layout = operands.like_output(bias.layout);
    cuda::add(values, bias, values);
  }
  cuda::quantize(call, values, call.output());
}

}  // namespace

sdk::Kernel plan_mixed(const Call& call) {
  for (const char* operand : {"a", "b"}) require_outer_scale(call, operand);
  Product product = MatmulOperands(call).forward();
  const bool direct = library_writes_output(call);
  if (!direct) product.y.layout = Layout::dense(product.y.layout.shape);
  const BatchedGemm batched = to_batched_gemm(product);
  if (batched.pieces.empty()) throw Unsupported("no empty products of mixed types");
  const std::string first = batched.gemm.b_first ? "b" : "a";
  const std::string second = batched.gemm.b_first ? "a" : "b";
  const Task task = {batched, call.input(first).type(), call.input(second).type(),
                     direct ? call.output().type() : sums_type(call), cuda::math_of(call)};
  const Multiplier multiplier = choose_multiplier(call, task);
  call.report("implementation", multiplier.name);
  return [=](const Call& now) {
    const auto scale = [&](const std::string& operand) {
      return library_scales(now, operand) ? now.input(now.input(operand).scale()).data() : nullptr;
    };
    const Array sums =
        direct ? Array::of(now.output()) : cuda::scratch(now, task.output, product.y.layout.shape);
    void* workspace = cuda::workspace(now, workspace_bytes());
    for (const Piece& piece : batched.pieces) {
      multiplier.run({Array::of(now.input(first)).element(piece.start.first),
                      Array::of(now.input(second)).element(piece.start.second),
                      sums.element(piece.start.y), false, workspace, now.stream(), scale(first),
                      scale(second)});
    }
    if (!direct) finish(now, sums);
  };
}

}  // namespace ulpgate::kernels::cublas
