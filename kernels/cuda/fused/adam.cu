// One step of Adam, with a thread for each parameter.
#include "cuda/fused/dense.cuh"

namespace ulpgate::kernels::cuda {
namespace {

// A moving average. Its constants are worked out in f64, for 1 - beta cancels in f32.
struct Average {
  Average(double beta, double step)
      : kept(beta), added(1 - beta), correction(1 - std::pow(beta, step)) {}

  __device__ float next(float average, float value) const { return kept * average + added * value; }

  float kept;
  float added;
  float correction;
};

struct State {
  Floats p;
  Floats m;
  Floats v;
};

__global__ void update_parameters(int64_t count, State before, Floats g, Average first,
                                  Average second, float lr, float eps, State after) {
  for_each_element(count, [&](int64_t i) {
    const float m = first.next(before.m[i], g[i]);
    const float v = second.next(before.v[i], g[i] * g[i]);
    const float step = lr * (m / first.correction) / (std::sqrt(v / second.correction) + eps);
    after.p.set(i, before.p[i] - step);
    after.m.set(i, m);
    after.v.set(i, v);
  });
}

void adam_step(const Call& call) {
  const sdk::Attributes attributes = call.attributes();
  const double step = attributes.real("step");
  const int64_t count = call.input("p").count();
  const State before = {Floats(call.input("p")), Floats(call.input("m")), Floats(call.input("v"))};
  const State after = {Floats(call.output("p_new")), Floats(call.output("m_new")),
                       Floats(call.output("v_new"))};
  launch(update_parameters, blocks_for_elements(count), block_size, count, before,
         Floats(call.input("g")), Average(attributes.real("beta1"), step),
         Average(attributes.real("beta2"), step), attributes.real("lr"), attributes.real("eps"),
         after);
}

}  // namespace

FusedOps adam_ops() {
  return {{.name = "adam_step",
           .kernel = adam_step,
           .inputs = {{"p", "*"}, {"g", "*"}, {"m", "*"}, {"v", "*"}},
           .outputs = {{"p_new", "*"}, {"m_new", "*"}, {"v_new", "*"}},
           .attributes = {"lr", "beta1", "beta2", "eps", "step"},
           .in_place = InPlace::yes}};
}

}  // namespace ulpgate::kernels::cuda
