// An op that the harness does not know: y = x * factor + the number in the variable OFFSET.
#include <cstdlib>
#include <string>
#include <ulpgate/plugin.hpp>

using namespace ulpgate::sdk;

ULPGATE_PLUGIN("own", backend) {
  backend.own_ops = {"stretch"};
  const auto stretch = [](const Call& call) {
    const char* offset = std::getenv("OFFSET");
    for (int64_t i = 0; i < call.output().count(); ++i) {
      call.output().data<float>()[i] =
          call.input("x").data<float>()[i] * call.attributes().real("factor") +
          (offset != nullptr ? std::stod(offset) : 0);
    }
  };
  backend.kernel("stretch", {Type::f32}, stretch);
  // A name that a built-in op took later.
  backend.kernel("attention_grad", {Type::f32}, stretch);
}
