// oneDNN has no public attention primitive, so this is matmul, softmax and matmul, in f32. Plain
// loops do what its graph API would: the mask, and zeros for a row that sees no key.
#include <cmath>

#include "common/visible_keys.h"
#include "onednn/softmax.h"

namespace ulpgate::kernels::onednn {
namespace {

// As [batch, key heads, query heads for each, sequence, size].
Value grouped(const Value& value, int64_t key_heads) {
  return value.viewed(value.layout.with_rank(4).split(1, key_heads));
}

void multiply(Program& program, const Value& a, const Value& b, const Value& y) {
  program.add(describe<dnnl::matmul>(attributes_with(), a.desc(), b.desc(), y.desc()),
              {{DNNL_ARG_SRC, a}, {DNNL_ARG_WEIGHTS, b}}, {{DNNL_ARG_DST, y}});
}

void attention(const Call& call, Program& program) {
  const sdk::Attributes attributes = call.attributes();
  if (attributes.has("q_num_heads") || attributes.real("softcap") > 0)
    throw Unsupported("no attention with packed heads or a cap");
  const Value q = program.widened(program.input(call, "q")).with_rank(4);
  const Value k = program.widened(program.input(call, "k")).with_rank(4);
  const Value v = program.widened(program.input(call, "v")).with_rank(4);
  const int64_t key_heads = std::max<int64_t>(k.layout.shape[1], 1);
  const int64_t keys = k.layout.shape[2];
  const Sizes shape = {q.layout.shape[0], q.layout.shape[1], q.layout.shape[2], keys};
  const Value scores = program.temporary(shape);
  const Value weights = program.temporary(shape);
  std::optional<Value> mask;
  if (call.has_input("mask")) mask = program.widened(program.input(call, "mask"));

  multiply(program, grouped(q, key_heads), grouped(k.viewed(k.layout.transposed()), key_heads),
           grouped(scores, key_heads));
  program.add_loop([=, scale = static_cast<float>(attributes.real("scale")),
                    visible = VisibleKeys(call, shape[2], keys)](const Program::Buffers& buffers) {
    const Sizes masked = {shape[0], shape[1], shape[2], visible.under_mask};
    for (int64_t i = 0, count = scores.layout.count(); i < count; ++i) {
      float& score = scores.floats(buffers)[i];
      if (!visible.sees(i / keys % shape[2], i % keys, keys)) {
        score = -INFINITY;
        continue;
      }
      const int64_t place = i / keys * masked[3] + i % keys;
      score =
          score * scale + (mask ? mask->floats(buffers)[mask->layout.offset(place, masked)] : 0);
    }
  });
  add_softmax(program, algorithm::softmax_accurate, scores, weights, 3);
  program.add_loop([=](const Program::Buffers& buffers) {
    for (int64_t first = 0, count = scores.layout.count(); first < count; first += keys) {
      const float* row = scores.floats(buffers) + first;
      if (std::count(row, row + keys, -INFINITY) == keys)
        std::fill_n(weights.floats(buffers) + first, keys, 0);
    }
  });
  const Value y = program.output(call);
  const Value result = program.temporary(y.layout.shape);
  multiply(program, grouped(weights, key_heads), grouped(v, key_heads), grouped(result, key_heads));
  program.copy(result, y);
}

const Register registered({"attention"}, {attention, false, "", any_floats});

}  // namespace
}  // namespace ulpgate::kernels::onednn
