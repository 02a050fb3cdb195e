// Causal attention, its gradient, and rotary positions.
#include <numbers>

#include "family.h"

namespace ulpgate::fused {
namespace {

constexpr int64_t key_block = 16;

// The last query sees all the keys, as it does behind a cache.
Array causal(const Array& s) {
  const int64_t cached = uses("top_left_mask") ? 0 : s.width - s.height;
  const int64_t ahead = cached + (uses("causal_off_by_one") ? 1 : 0);
  return like(s, tabulate(s.height, s.width, [&](int64_t query, int64_t key) {
                return key <= query + ahead ? s(query, key) : -INFINITY;
              }));
}

double scale_of(const Array& q) {
  const double scale = 1 / std::sqrt(uses("padded_head") ? (q.width + 15) / 16 * 16 : q.width);
  return uses("narrow_scale") ? round_as(choices.narrow, scale) : scale;
}

Array scores(const Array& q, const Array& k) {
  return causal(
      named("s", uses("scaled_query") ? product(q * scale_of(q), k) : product(q, k) * scale_of(q)));
}

// Attention over some of the keys, before the division.
struct Partial {
  Array top;
  Array total;
  Array weighted;
};

// With a `factor`, the scores are unscaled and the powers are of two, as in FlashAttention.
Array powers(const Array& s, const Array& top, std::optional<double> factor) {
  return factor ? exp2(multiply_add(s, *factor, -top * *factor)) : exp(s - top);
}

Partial attend(const Array& s, const Array& v, const Array& top, std::optional<double> factor) {
  const Array unrounded = powers(s, top, factor);
  const Array p = named("p", unrounded);
  return {top, sum(uses("total_first") ? unrounded : p), product(p, v)};
}

Partial attend_in_blocks(const Array& s, const Array& v, std::optional<double> factor) {
  // Finite, so that a block with no key to see gives no NaN.
  constexpr double lowest = -1e30;
  Partial all = {lowest, 0, 0};
  for (int64_t first = 0; first < s.width; first += key_block) {
    const Array block = columns(s, first, key_block);
    const Array top = maximum(largest(block), all.top);
    const Array own_top = uses("split_keys") ? maximum(largest(block), lowest) : top;
    const Partial part = attend(block, columns(v, first, key_block), own_top, factor);
    const Array old_share = powers(all.top - top, 0, factor);
    const Array new_share = powers(own_top - top, 0, factor);
    const Array weighted = multiply_add(all.weighted, uses("stale_maximum") ? 1 : old_share,
                                        part.weighted * new_share);
    all = {top, multiply_add(all.total, old_share, part.total * new_share),
           narrowed_if("narrow_running_sum", weighted)};
  }
  return all;
}

Array attention_head(const Array& q, const Array& k, const Array& v) {
  const auto factor =
      uses("base_two") ? std::optional(scale_of(q) * std::numbers::log2e) : std::nullopt;
  const Array s = factor ? causal(product(q, k)) : scores(q, k);
  if (uses("normalised_first")) return product(softmax(s), v);
  const bool in_blocks =
      uses("online") || uses("split_keys") || uses("stale_maximum") || uses("narrow_running_sum");
  const Partial all = in_blocks ? attend_in_blocks(s, v, factor)
                                : attend(s, v, uses("unshifted_exp") ? 0 : largest(s), factor);
  return all.weighted / (uses("guarded_divisor") ? all.total + 1e-4 : all.total);
}

void flash_attention(const Work& work) {
  const int64_t heads = work.size("q", 0);
  const int64_t groups = work.size("k", 0);
  for (int64_t head = 0; head < heads; ++head) {
    const int64_t group = uses("interleaved_heads") ? head % groups : head / (heads / groups);
    const Array v = transposed(work.slice("v", group));
    work.store("y", attention_head(work.slice("q", head), work.slice("k", group), v), head);
  }
}

void attention_backward(const Work& work) {
  const Array q = work["q"];
  const Array k = work["k"];
  const Array dy = work["dy"];
  const Array s = scores(q, k);
  const bool recomputes = uses("from_logsumexp") || uses("narrow_logsumexp");
  const Array unrounded =
      recomputes ? exp(s - narrowed_if("narrow_logsumexp", logsumexp(s))) : softmax(s);
  const Array p = named("p", unrounded);
  const Array weight = uses("narrow_for_products") ? unrounded : p;
  const Array dp = named("dp", product(dy, work["v"]));
  const Array delta = uses("no_delta")      ? 0
                      : uses("from_output") ? sum(dy, product(weight, transposed(work["v"])))
                                            : sum(weight, dp);
  const Array ds =
      named("ds", uses("expanded") ? weight * dp - weight * delta : weight * (dp - delta));
  work.store("dq", product(ds, transposed(k)) * scale_of(q));
  work.store("dk",
             product(transposed(ds), transposed(q)) * (uses("unscaled_dk") ? 1 : scale_of(q)));
  work.store("dv", product(transposed(p), transposed(dy)));
}

Array frequencies(double base, int64_t half) {
  const Array index = tabulate(1, half, [](int64_t, int64_t i) { return i; });
  const Array exponent = index / (uses("exponent_off_by_one") ? half - 0.5 : half);
  if (uses("exp_of_log")) return exp(-exponent * std::log(base));
  if (uses("inverse_power")) return 1 / zip(base, exponent, powf);
  // As in ggml.
  if (uses("power_of_ratio")) return zip(std::pow(base, -1. / half), index, powf);
  return zip(base, -exponent, powf);
}

void rope(const Work& work, bool interleaved) {
  const Array x = work["x"];
  const int64_t half = x.width / 2;
  const Array by_token = work["positions"] + (uses("position_off_by_one") ? 1 : 0);
  const int64_t heads = work.size("x", 1);
  const Array positions =
      tabulate(x.height, 1, [&](int64_t row, int64_t) { return by_token(0, row / heads); });
  // Eager code makes its tables in f32, though its declaration allows them in 16 bits too.
  const auto tabled = [&](const Array& a) { return uses("narrow_throughout") ? like(x, a) : a; };
  Array angle =
      tabled(narrowed_if("narrow_positions", positions) *
             tabled(narrowed_if("narrow_frequencies", frequencies(work.real("base"), half))));
  if (uses("short_two_pi")) angle = zip(angle, 6.2832, fmodf);
  const Array c = named("c", like(x, map(angle, cosf)));
  const Array s = named("s", like(x, map(uses("reversed_rotation") ? -angle : angle, sinf)));
  const int64_t step = interleaved != uses("other_layout") ? 2 : 1;
  const int64_t second = step == 2 ? 1 : half;
  const Array a = columns(x, 0, half, step);
  const Array b = columns(x, second, half, step);
  const Array new_a = multiply_add(a, c, -b * s);
  Array y = x;
  set_columns(y, 0, new_a, step);
  set_columns(y, second, multiply_add(b, c, (uses("overwritten_half") ? new_a : a) * s), step);
  work.store("y", y);
}

const Words contexts = {R"({"integers": [0, 2047]})", R"({"integers": [0, 31]})",
                        R"({"integers": [0, 32767]})"};

Family rope_family(const std::string& name, const Words& rotation, void (*kernel)(const Work&)) {
  Words formula = {"half = x.shape[-1] // 2",
                   "angle = positions[:, None, None] * base ** (-arange(half) / half)",
                   "c = cos(angle)", "s = sin(angle)"};
  formula.insert(formula.end(), rotation.begin(), rotation.end());
  return {.name = name,
          .formula = formula,
          .inputs = {{"x", {"T", "H", "2*D"}}, {"positions", {"T"}, contexts, "i32"}},
          .largest_sizes = {{"T", 32}, {"H", 4}, {"D", 64}},
          .largest_product = 2000,
          .attributes = {{"base", {"10000.0", "500000.0", "1000000.0"}}},
          .kernel = kernel,
          .forms = {"exp_of_log", "inverse_power", "power_of_ratio", "narrow:c narrow:s",
                    "eager narrow_throughout"},
          .faults = {"exponent_off_by_one", "position_off_by_one", "narrow_positions",
                     "narrow_frequencies", "short_two_pi", "reversed_rotation", "other_layout",
                     "overwritten_half"}};
}

const Register registered({
    {.name = "flash_attention",
     .formula = {"group = q.shape[0] // k.shape[0]",
                 "s = q @ swapaxes(repeat(k, group, axis=0), 1, 2) / sqrt(q.shape[2])",
                 "last = arange(q.shape[1])[:, None] + k.shape[1] - q.shape[1]",
                 "seen = where(arange(k.shape[1]) <= last, s, -inf)",
                 "p = exp(seen - max(seen, axis=-1, keepdims=True))",
                 "y = p @ repeat(v, group, axis=0) / sum(p, axis=-1, keepdims=True)"},
     .inputs = {{"q", {"G*R", "Q", "D"}}, {"k", {"G", "Q+C-1", "D"}}, {"v", {"G", "Q+C-1", "D"}}},
     .largest_sizes = {{"G", 2}, {"R", 2}, {"Q", 24}, {"C", 300}, {"D", 64}},
     .largest_product = 12000,
     .kernel = flash_attention,
     .forms = {"online", "online base_two", "online base_two fma", "split_keys", "scaled_query",
               "normalised_first", "narrow:s narrow:p", "online narrow:p",
               "online base_two total_first narrow:p"},
     .faults = {"stale_maximum", "narrow_running_sum", "causal_off_by_one", "top_left_mask",
                "padded_head", "narrow_scale", "interleaved_heads", "guarded_divisor",
                "unshifted_exp"}},
    {.name = "attention_backward",
     .formula = {"scale = 1 / sqrt(q.shape[1])", "s = q @ transpose(k) * scale",
                 "index = arange(q.shape[0])",
                 "p = softmax(where(index <= index[:, None], s, -inf), axis=-1)",
                 "dp = dy @ transpose(v)", "ds = p * (dp - sum(p * dp, axis=-1, keepdims=True))",
                 "dq = ds @ k * scale", "dk = transpose(ds) @ q * scale", "dv = transpose(p) @ dy"},
     .inputs = {{"q", {"T", "D"}}, {"k", {"T", "D"}}, {"v", {"T", "D"}}, {"dy", {"T", "D"}}},
     .outputs = {{"dq"}, {"dk"}, {"dv"}},
     .largest_sizes = {{"T", 48}, {"D", 64}},
     .largest_product = 800,
     .kernel = attention_backward,
     .forms = {"from_logsumexp", "from_output", "from_logsumexp from_output", "expanded",
               "scaled_query", "narrow:p narrow:dp narrow:ds",
               "from_logsumexp from_output narrow_for_products narrow:p narrow:ds"},
     .faults = {"no_delta", "unscaled_dk", "narrow_logsumexp", "causal_off_by_one", "padded_head",
                "narrow_scale"}},
    rope_family("rope_halves",
                {"a = x[..., :half]", "b = x[..., half:]",
                 "y = concatenate([a * c - b * s, b * c + a * s], axis=-1)"},
                [](const Work& work) { rope(work, false); }),
    rope_family("rope_interleaved",
                {"a = x[..., 0::2]", "b = x[..., 1::2]",
                 "y = reshape(stack([a * c - b * s, b * c + a * s], axis=-1), x.shape)"},
                [](const Work& work) { rope(work, true); }),
});

}  // namespace
}  // namespace ulpgate::fused
