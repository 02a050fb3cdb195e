// softmax and the layer norms: each row is measured, then rescaled.
#include "cuda/rows.cuh"

namespace ulpgate::kernels::cuda {
namespace {

using Offsets = Rows::Offsets;

struct Softmax {
  template <class Real>
  __device__ void operator()(const Row<Real>& row) const {
    const Real largest =
        row.reduce(Larger(), [&](const Offsets& at) { return row.read(Rows::x, at); });
    const auto shifted = [&](const Offsets& at) { return row.read(Rows::x, at) - largest; };
    const Real total = row.reduce(Plus(), [&](const Offsets& at) { return std::exp(shifted(at)); });
    const Real log_total = std::log(total);
    row.for_each([&](const Offsets& at) {
      row.write(at, logarithm ? shifted(at) - log_total : std::exp(shifted(at)) / total);
    });
  }

  bool logarithm;
};

// Two passes, for E[x^2] - E[x]^2 cancels at a large mean.
struct Norm {
  template <class Real>
  __device__ void operator()(const Row<Real>& row) const {
    const auto length = static_cast<Real>(row.end);
    const auto x = [&](const Offsets& at) { return row.read(Rows::x, at); };
    const Real mean = centred ? row.reduce(Plus(), x) / length : 0;
    const Real squares =
        row.reduce(Plus(), [&](const Offsets& at) { return (x(at) - mean) * (x(at) - mean); });
    const Real factor = 1 / std::sqrt(squares / length + static_cast<Real>(epsilon));
    row.for_each([&](const Offsets& at) {
      row.write(at,
                (x(at) - mean) * factor * row.read(Rows::first, at) + row.read(Rows::second, at));
    });
  }

  bool centred;
  double epsilon;
};

void softmax(const Call& call) {
  if (call.output().count() == 0) return;
  const int64_t chosen = call.attributes().integer("axis");
  launch_rows(Rows({Array::of(call.input("x")), Array::of(call.output())},
                   [&](int axis) { return axis == chosen; }),
              Softmax{call.op() == "log_softmax"});
}

void norm(const Call& call) {
  if (call.output().count() == 0) return;
  const int64_t first = call.attributes().integer("axis");
  launch_rows(Rows({Array::of(call.input("x")), Array::of(call.output()),
                    Array::of(call.input("scale")), input_if_given(call, "bias")},
                   [&](int axis) { return axis >= first; }),
              Norm{call.op() == "layer_norm", call.attributes().real("epsilon")});
}

}  // namespace

Kernels normalizing_kernels() {
  return {{"softmax", softmax}, {"log_softmax", softmax}, {"layer_norm", norm}, {"rms_norm", norm}};
}

}  // namespace ulpgate::kernels::cuda
