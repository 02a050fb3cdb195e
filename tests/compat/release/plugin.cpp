// As a user of the first release wrote it. Its bits are the same on every machine.
#include <ulpgate/plugin.hpp>

using namespace ulpgate::sdk;

template <class Value>
static Kernel each(Value value) {
  return [value](const Call& call) {
    for (int64_t i = 0; i < call.output().count(); ++i)
      call.output().data<float>()[i] = value(call, i);
  };
}

static float at(const Call& call, const char* input, int64_t i) {
  return call.input(input).data<float>()[i];
}

static float product(const Call& call, int64_t i) {
  const int64_t depth = call.input("b").shape()[0];
  const int64_t columns = call.input("b").shape()[1];
  float sum = 0;
  for (int64_t k = 0; k < depth; ++k)
    sum += at(call, "a", i / columns * depth + k) * at(call, "b", k * columns + i % columns);
  return sum;
}

ULPGATE_PLUGIN("released", backend) {
  backend.open = [](const Host& host, const ulpgate_settings&) { host.report("isa", "generic"); };
  backend.kernel("matmul", {Type::f32}, each(product));
  backend.kernel("add", {Type::f32}, each([](const Call& call, int64_t i) {
                   return at(call, "a", i) + at(call, "b", i);
                 }));
  // Wrong, so that there is a failure to store.
  backend.kernel("relu", {Type::f32},
                 each([](const Call& call, int64_t i) { return std::abs(at(call, "x", i)); }));
  // An op of its own, which it does not list in own_ops.
  backend.kernel("triple", {Type::f32},
                 each([](const Call& call, int64_t i) { return 3 * at(call, "x", i); }));
}
