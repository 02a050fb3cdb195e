// Functions of up to three broadcast arrays, with any strides.
#include "cuda/activations.cuh"

namespace ulpgate::kernels::cuda {
namespace {

// The output comes last.
struct Mapping {
  std::array<Pointer, 4> arrays;
  Space<4> space;
};

// An absent input is 0, but the third, which is only ever a factor, is 1.
template <class Real, class Function>
__global__ void map_elements(const __grid_constant__ Mapping mapping, int64_t count,
                             Function function) {
  const int64_t first = int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  for (int64_t index = first; index < count; index += int64_t{gridDim.x} * blockDim.x) {
    const auto at = mapping.space.locate(index);
    store<Real>(mapping.arrays[3], at[3],
                function(load_or<Real>(mapping.arrays[0], at[0], 0),
                         load_or<Real>(mapping.arrays[1], at[1], 0),
                         load_or<Real>(mapping.arrays[2], at[2], 1)));
  }
}

template <class Function>
void map(Function function, const std::array<Array, 3>& inputs, const Array& y) {
  // CUDA refuses a grid of no blocks.
  if (y.layout.count() == 0 && fault != Fault::zero_blocks) return;
  Mapping mapping = {{inputs[0].data, inputs[1].data, inputs[2].data, y.data}, {}};
  for (int axis = 0; axis < y.layout.rank(); ++axis) {
    mapping.space.add(y.layout.shape, axis,
                      {inputs[0].layout, inputs[1].layout, inputs[2].layout, y.layout});
  }
  const int64_t count = mapping.space.count() + (fault == Fault::overrun ? 1 : 0);
  constexpr int elements_per_thread = 4;
  const unsigned blocks = blocks_for(divide_up(count, block_size * elements_per_thread));
  with_accumulator(y.data.type, [&](auto real) {
    launch(map_elements<decltype(real), Function>, blocks, block_size, mapping, count, function);
  });
}

struct Add {
  template <class Real>
  __device__ Real operator()(Real a, Real b, Real /*unused*/) const {
    return a + b;
  }
};

struct Multiply {
  template <class Real>
  __device__ Real operator()(Real a, Real b, Real /*unused*/) const {
    return a * b;
  }
};

struct Divide {
  template <class Real>
  __device__ Real operator()(Real x, Real /*unused*/, Real /*unused*/) const {
    return x / static_cast<Real>(divisor);
  }

  int64_t divisor;
};

template <template <class> class Activation, int Order>
struct Derivative {
  template <class Real>
  __device__ Real operator()(Real x, [[maybe_unused]] Real dy, [[maybe_unused]] Real ddx) const {
    if constexpr (Order == 0) {
      return Activation<Real>::value(x);
    } else if constexpr (Order == 1) {
      return dy * Activation<Real>::slope(x);
    } else {
      return ddx * (dy * Activation<Real>::curvature(x));
    }
  }
};

template <template <class> class Activation, int Order>
void activate(const Call& call) {
  map(Derivative<Activation, Order>(),
      {Array::of(call.input("x")), input_if_given(call, "dy"), input_if_given(call, "ddx")},
      Array::of(call.outputs().front()));
}

template <int Order>
void gelu(const Call& call) {
  const bool approximate = call.attributes().text("approximate") == "tanh";
  approximate ? activate<TanhGelu, Order>(call) : activate<Gelu, Order>(call);
}

template <class Function>
void binary(const Call& call) {
  map(Function(), {Array::of(call.input("a")), Array::of(call.input("b"))},
      Array::of(call.output()));
}

}  // namespace

void copy(const Array& x, const Array& y) { divide(x, 1, y); }
void add(const Array& a, const Array& b, const Array& y) { map(Add(), {a, b}, y); }
void multiply(const Array& a, const Array& b, const Array& y) { map(Multiply(), {a, b}, y); }
void divide(const Array& x, int64_t divisor, const Array& y) { map(Divide{divisor}, {x}, y); }

Kernels elementwise_kernels() {
  return {{"add", binary<Add>},
          {"mul", binary<Multiply>},
          {"gelu", gelu<0>},
          {"gelu_grad", gelu<1>},
          {"gelu_grad_grad", gelu<2>},
          {"relu", activate<Relu, 0>},
          {"relu_grad", activate<Relu, 1>},
          {"sigmoid", activate<Sigmoid, 0>},
          {"sigmoid_grad", activate<Sigmoid, 1>},
          {"tanh", activate<Tanh, 0>},
          {"tanh_grad", activate<Tanh, 1>},
          {"exp", activate<Exp, 0>},
          {"exp_grad", activate<Exp, 1>},
          {"log", activate<Log, 0>},
          {"log_grad", activate<Log, 1>},
          {"silu", activate<Silu, 0>},
          {"silu_grad", activate<Silu, 1>}};
}

}  // namespace ulpgate::kernels::cuda
