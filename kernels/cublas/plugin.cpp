// matmul and its gradients. The library multiplies; our own kernels spread and sum the bias.
#include <ulpgate/cuda.hpp>

#include "cublas/mixed.h"
#include "cuda/kernels.h"

namespace ulpgate::kernels::cublas {
namespace {

using cuda::Array;
using sdk::Call;

struct Planned {
  Product product;
  Task task;
  Multiplier multiplier = {};
};

Planned plan_product(const Call& call, const Product& product) {
  Planned planned = {
      product,
      {to_batched_gemm(product), call.type(), call.type(), call.type(), cuda::math_of(call)}};
  Task& task = planned.task;
  if (task.batched.pieces.empty()) return planned;
  // A sum over the batch must not be rounded to 16 bits after each matrix.
  if (cuda::is_narrow(call.type()) && task.batched.pieces.back().accumulates) {
    Product dense = product;
    dense.y.layout = Layout::dense(product.y.layout.shape);
    task.batched = to_batched_gemm(dense);
    task.output = Type::f32;
  }
  planned.multiplier = choose_multiplier(call, task);
  return planned;
}

void multiply(const Call& call, const Planned& planned, const Array& bias, void* workspace) {
  const BatchedGemm& batched = planned.task.batched;
  const Type output = planned.task.output;
  const Product& product = planned.product;
  const Array first = Array::of(call.input((batched.gemm.b_first ? product.b : product.a).name));
  const Array second = Array::of(call.input((batched.gemm.b_first ? product.a : product.b).name));
  const Array y = {Array::of(call.output(product.y.name)).data, product.y.layout};
  const Array sums = output == y.data.type ? y : cuda::scratch(call, output, y.layout.shape);
  const bool biased = bias.data.address != nullptr;
  if (biased || batched.pieces.empty()) cuda::copy(bias, sums);
  for (const Piece& piece : batched.pieces) {
    planned.multiplier.run({first.element(piece.start.first), second.element(piece.start.second),
                            sums.element(piece.start.y), biased || piece.accumulates, workspace,
                            call.stream()});
  }
  if (output != y.data.type) cuda::copy(sums, y);
}

void run(const Call& call, const std::vector<Planned>& products) {
  Array bias;
  if (call.has_output("y") && call.has_input("bias")) {
    bias = {Array::of(call.input("bias")).data,
            MatmulOperands(call).like_output(call.input("bias")).layout};
  }
  void* workspace = cuda::workspace(call, workspace_bytes());
  for (const Planned& planned : products) multiply(call, planned, bias, workspace);
  if (call.has_output("dbias")) {
    cuda::sum(call, Array::of(call.input("dy")), Array::of(call.output("dbias")));
  }
}

sdk::Kernel plan(const Call& call) {
  call.require_no_epilogue();
  call.require_out_of_place();
  if (!call.is_plain()) return plan_mixed(call);
  const MatmulOperands operands(call);
  std::vector<Planned> products;
  std::string names;
  for (const Product& product :
       call.has_output("y") ? std::vector{operands.forward()} : operands.gradients()) {
    const std::string name = products.emplace_back(plan_product(call, product)).multiplier.name;
    names += (names.empty() ? "" : "+") + (name.empty() ? "empty" : name);
  }
  call.report("implementation", names);
  return [products](const Call& now) { run(now, products); };
}

}  // namespace
}  // namespace ulpgate::kernels::cublas

ULPGATE_PLUGIN("cublas", backend) {
  using namespace ulpgate::kernels;
  ulpgate::sdk::gpu::use_device(backend, [](const ulpgate::sdk::Host& host) {
    cublas::open_cublas(host);
    cublas::open_cublas_lt();
  });
  backend.options = {cublas::library_setting.option, cuda::math_setting.option};
  backend.planners = {{"matmul", cublas::plan}, {"matmul_grad", cublas::plan}};
  backend.takes["matmul"] = ulpgate::sdk::Takes::everything();
}
