// Kernels for narrow types, as docs/types.md writes them.
#include <ulpgate/plugin.hpp>

using namespace ulpgate::sdk;

namespace {

void w4a16(const Call& call) {
  const TensorView a = call.input("a");
  const TensorView b = call.input("b");
  const TensorView scale = call.input(b.scale());
  const int64_t depth = b.shape()[0];
  const int64_t columns = b.shape()[1];
  for (int64_t i = 0; i < call.output().count(); ++i) {
    float sum = 0;
    for (int64_t k = 0; k < depth; ++k) {
      const int64_t at = k * columns + i % columns;
      sum += static_cast<float>(a.get(i / columns * depth + k) * b.get(at) *
                                scale.get(b.offset_in(scale, at)));
    }
    call.output().set(i, sum);
  }
}

// An op of its own: x + 1, in any type. Its options make it slip.
Kernel next(const Call& problem) {
  return [slip = problem.options().text_or("slip", "")](const Call& call) {
    const TensorView x = call.input("x");
    const TensorView y = call.output();
    for (int64_t i = slip == "unwritten" ? 1 : 0; i < y.count(); ++i) {
      if (y.type() == Type::i64) {
        y.data<int64_t>()[i] =
            x.data<int64_t>()[i] + (std::getenv("NARROW_CHANGED") != nullptr ? 2 : 1);
      } else {
        y.set(y.offset(i, y.shape()),
              x.get(i) + (std::getenv("NARROW_CHANGED") != nullptr ? 2 : 1));
      }
    }
    if (slip == "gap") y.set(1, 0);
  };
}

}  // namespace

ULPGATE_PLUGIN("narrow", backend) {
  backend.mixed_kernel(
      "matmul", {{"a", Type::bf16}, {"b", Type::i4}, {"b.scale", Type::f32}, {"y", Type::f32}},
      w4a16);
  // It knows nothing of other types, and must be sent none.
  backend.planners["relu"] = [](const Call&) -> Kernel {
    return [](const Call& call) {
      for (int64_t i = 0; i < call.output().count(); ++i)
        call.output().data<float>()[i] = std::max(call.input("x").data<float>()[i], 0.F);
    };
  };
  backend.options = {"slip"};
  backend.own_ops = {"next"};
  backend.planners["next"] = next;
  backend.takes["next"] = {all_types()};
}
