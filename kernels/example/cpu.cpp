// A CPU back end with a built-in op, and one of its own, whose case has a formula.
#include <cmath>
#include <ulpgate/plugin.hpp>

using namespace ulpgate::sdk;

static void gelu(const Call& call) {
  if (call.attributes().text("approximate") != "none") throw Unsupported("only erf");
  const float* x = call.input("x").data<float>();
  float* y = call.output().data<float>();
  for (int64_t i = 0; i < call.output().count(); ++i) {
    y[i] = x[i] / 2 * (1 + std::erf(x[i] / std::sqrt(2.F)));
  }
}

// Rotary position embedding: x is [positions, channels], and neighbouring channels form a pair.
static void rope(const Call& call) {
  const Sizes shape = call.input("x").shape();
  if (shape.size() != 2 || shape[1] % 2 != 0 || call.output().shape() != shape)
    throw Unsupported("x and y must be one matrix shape, with an even number of columns");
  const double theta = call.attributes().real("theta");
  const float* x = call.input("x").data<float>();
  float* y = call.output().data<float>();
  for (int64_t i = 0; i < shape[0] * shape[1]; i += 2) {
    const auto [position, channel] = std::div(i, shape[1]);
    const double angle = position * std::pow(theta, -static_cast<double>(channel) / shape[1]);
    y[i] = x[i] * std::cos(angle) - x[i + 1] * std::sin(angle);
    y[i + 1] = x[i] * std::sin(angle) + x[i + 1] * std::cos(angle);
  }
}

ULPGATE_PLUGIN("example", backend) {
  // Nothing here depends on the instruction set, so one baseline serves every x86-64 machine.
  backend.open = [](const Host& host, const ulpgate_settings&) { host.report("isa", "generic"); };
  backend.kernel("gelu", {Type::f32}, gelu);
  backend.own_ops = {"rope"};
  backend.kernel("rope", {Type::f32}, rope);
}
