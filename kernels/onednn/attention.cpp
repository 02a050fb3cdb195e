// oneDNN has no public attention primitive, so this is matmul, softmax and matmul, in f32. Plain
// loops do what its graph API would: the mask, and zeros for a row that sees no key.
#include <array>
#include <cmath>

#include "common/visible_keys.h"
#include "onednn/softmax.h"

namespace ulpgate::kernels::onednn {
namespace {

// More go in blocks, so that the scores stay small, and the keys that none of them sees are
// skipped.
constexpr int64_t queries_in_a_block = 256;

// As [batch, key heads, query heads for each, sequence, size].
Value grouped(const Value& value, int64_t key_heads) {
  return value.viewed(value.layout.with_rank(4).split(1, key_heads));
}

void multiply(Program& program, const Value& a, const Value& b, const Value& y) {
  program.add(describe<dnnl::matmul>(attributes_with(), a.desc(), b.desc(), y.desc()),
              {{DNNL_ARG_SRC, a}, {DNNL_ARG_WEIGHTS, b}}, {{DNNL_ARG_DST, y}});
}

// Of the whole problem, as dense f32 of four axes.
struct Attention {
  Value q;
  Value k;
  Value v;
  std::optional<Value> mask;
  Value y;
  float scale;
  VisibleKeys visible;
};

// So many queries from `first` on, with the leading `keys`. The two buffers hold their scores.
void attend(const Attention& whole, int64_t first, int64_t queries, int64_t keys,
            const std::array<Value, 2>& buffers_of_scores, Program& program) {
  const int64_t key_heads = std::max<int64_t>(whole.k.layout.shape[1], 1);
  const Sizes all = whole.q.layout.shape;
  const Layout layout = Layout::dense({all[0], all[1], queries, keys});
  const Value scores = buffers_of_scores[0].viewed(layout);
  const Value weights = buffers_of_scores[1].viewed(layout);
  const Value k = program.part_of(whole.k, 2, 0, keys);
  multiply(program, grouped(program.part_of(whole.q, 2, first, queries), key_heads),
           grouped(k.viewed(k.layout.transposed()), key_heads), grouped(scores, key_heads));
  program.add_loop([=](const Program::Buffers& buffers) {
    const Sizes masked = {all[0], all[1], all[2], whole.visible.under_mask};
    for (int64_t row = 0; row * keys < layout.count(); ++row) {
      float* const score = scores.floats(buffers) + row * keys;
      const int64_t query = first + row % queries;
      const auto [begin, end] = whole.visible.range(query, whole.k.layout.shape[2]);
      std::fill(score, score + begin, -INFINITY);
      std::fill(score + end, score + keys, -INFINITY);
      const int64_t in_mask = (row / queries * all[2] + query) * masked[3];
      for (int64_t key = begin; key < end; ++key) {
        score[key] =
            score[key] * whole.scale +
            (whole.mask
                 ? whole.mask->floats(buffers)[whole.mask->layout.offset(in_mask + key, masked)]
                 : 0);
      }
    }
  });
  add_softmax(program, algorithm::softmax_accurate, scores, weights, 3);
  program.add_loop([=](const Program::Buffers& buffers) {
    for (int64_t start = 0; start < layout.count(); start += keys) {
      const float* row = scores.floats(buffers) + start;
      if (std::all_of(row, row + keys, [](float score) { return score == -INFINITY; }))
        std::fill_n(weights.floats(buffers) + start, keys, 0);
    }
  });
  const Value y = program.part_of(whole.y, 2, first, queries);
  const Value result = program.temporary(y.layout.shape);
  multiply(program, grouped(weights, key_heads),
           grouped(program.part_of(whole.v, 2, 0, keys), key_heads), grouped(result, key_heads));
  program.copy(result, y);
}

void attention(const Call& call, Program& program) {
  const sdk::Attributes attributes = call.attributes();
  if (attributes.has("q_num_heads") || attributes.real("softcap") > 0)
    throw Unsupported("no attention with packed heads or a cap");
  const auto widened = [&](const char* name) { return program.widened(program.input(call, name)); };
  const Value q = widened("q").with_rank(4);
  const Value k = widened("k").with_rank(4);
  const int64_t queries = q.layout.shape[2];
  const int64_t keys = k.layout.shape[2];
  const Value y = program.output(call);
  const Value result = program.temporary(y.layout.shape);
  const Attention whole = {q,
                           k,
                           widened("v").with_rank(4),
                           call.has_input("mask") ? std::optional(widened("mask")) : std::nullopt,
                           result.with_rank(4),
                           static_cast<float>(attributes.real("scale")),
                           VisibleKeys(call, queries, keys)};
  const bool is_split = queries > queries_in_a_block && keys > 0;
  const Sizes shape = {q.layout.shape[0], q.layout.shape[1],
                       is_split ? queries_in_a_block : queries, keys};
  const std::array scores = {program.temporary(shape), program.temporary(shape)};
  if (!is_split) attend(whole, 0, queries, keys, scores, program);
  for (int64_t first = 0; is_split && first < queries; first += queries_in_a_block) {
    const int64_t count = std::min(queries_in_a_block, queries - first);
    const int64_t seen = whole.visible.range(first + count - 1, keys).second;
    program.forget_names();
    attend(whole, first, count, std::max<int64_t>(seen, 1), scores, program);
  }
  program.copy(result, y);
}

const Register registered({"attention"}, {attention, false, "", any_floats});

}  // namespace
}  // namespace ulpgate::kernels::onednn
