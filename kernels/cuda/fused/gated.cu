// SwiGLU and GeGLU: an activation of `gate`, times `up`.
#include "cuda/activations.cuh"
#include "cuda/fused/dense.cuh"

namespace ulpgate::kernels::cuda {
namespace {

template <class Activation>
__global__ void gate_elements(int64_t count, Floats gate, Floats up, Floats y) {
  for_each_element(count, [&](int64_t i) { y.set(i, Activation::value(gate[i]) * up[i]); });
}

template <class Activation>
__global__ void gate_gradients(int64_t count, Floats gate, Floats up, Floats dy, Floats dgate,
                               Floats dup) {
  for_each_element(count, [&](int64_t i) {
    // Both come before either store, which may overwrite an input.
    const float of_gate = dy[i] * up[i] * Activation::slope(gate[i]);
    const float of_up = dy[i] * Activation::value(gate[i]);
    dgate.set(i, of_gate);
    dup.set(i, of_up);
  });
}

template <class Activation>
void forward(const Call& call) {
  const int64_t count = call.input("gate").count();
  launch(gate_elements<Activation>, blocks_for_elements(count), block_size, count,
         Floats(call.input("gate")), Floats(call.input("up")), Floats(call.output()));
}

template <class Activation>
void backward(const Call& call) {
  const int64_t count = call.input("gate").count();
  launch(gate_gradients<Activation>, blocks_for_elements(count), block_size, count,
         Floats(call.input("gate")), Floats(call.input("up")), Floats(call.input("dy")),
         Floats(call.output("dgate")), Floats(call.output("dup")));
}

FusedOp forward_op(const std::string& name, const sdk::Kernel& kernel) {
  return {.name = name,
          .kernel = kernel,
          .inputs = {{"gate", "*"}, {"up", "*"}},
          .outputs = {{"y", "*"}},
          .in_place = InPlace::yes};
}

FusedOp backward_op(const std::string& name, const sdk::Kernel& kernel) {
  return {.name = name,
          .kernel = kernel,
          .inputs = {{"gate", "*"}, {"up", "*"}, {"dy", "*"}},
          .outputs = {{"dgate", "*"}, {"dup", "*"}},
          .in_place = InPlace::yes};
}

}  // namespace

FusedOps gated_ops() {
  return {forward_op("swiglu", forward<Silu<float>>),
          backward_op("swiglu_grad", backward<Silu<float>>),
          forward_op("geglu", forward<TanhGelu<float>>),
          backward_op("geglu_grad", backward<TanhGelu<float>>)};
}

}  // namespace ulpgate::kernels::cuda
