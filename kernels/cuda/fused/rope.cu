// Rotary position embedding, with a thread for each pair of channels.
#include "cuda/fused/dense.cuh"

namespace ulpgate::kernels::cuda {
namespace {

// Channel i is paired with i + d / 2, or 2 i with 2 i + 1.
enum class Pairing { halves, interleaved };

__global__ void rotate_pairs(RowShape shape, int64_t heads, Pairing pairing, Floats x,
                             const int32_t* positions, float theta, Floats y) {
  const int64_t pairs = shape.length / 2;
  for_each_element(shape.rows * pairs, [&](int64_t index) {
    const int64_t row = index / pairs;
    const int64_t pair = index % pairs;
    const int64_t first = row * shape.length + (pairing == Pairing::halves ? pair : 2 * pair);
    const int64_t second = first + (pairing == Pairing::halves ? pairs : 1);
    const float frequency = std::pow(theta, -static_cast<float>(pair) / pairs);
    const int32_t position = positions[row / heads];
    const float cosine = std::cos(position * frequency);
    const float sine = std::sin(position * frequency);
    const float a = x[first];
    const float b = x[second];
    y.set(first, a * cosine - b * sine);
    y.set(second, b * cosine + a * sine);
  });
}

void rope(const Call& call, Pairing pairing) {
  const sdk::TensorView x = call.input("x");
  launch(rotate_pairs, blocks_for_elements(x.count() / 2), block_size, RowShape(x), x.shape()[1],
         pairing, Floats(x), call.input("positions").data<int32_t>(),
         call.attributes().real("theta"), Floats(call.output()));
}

void require_pairs(const Call& call) {
  if (call.input("x").shape().back() % 2 != 0) throw sdk::Unsupported("only an even head size");
}

FusedOp rope_op(const std::string& name, Pairing pairing) {
  return {.name = name,
          .kernel = [pairing](const Call& call) { rope(call, pairing); },
          .inputs = {{"x", "THD"}, {"positions", "T", {Type::i32}}},
          .outputs = {{"y", "THD"}},
          .attributes = {"theta"},
          .in_place = InPlace::yes,
          .require_limits = require_pairs};
}

}  // namespace

FusedOps rope_ops() {
  return {rope_op("rope_halves", Pairing::halves),
          rope_op("rope_interleaved", Pairing::interleaved)};
}

}  // namespace ulpgate::kernels::cuda
