// A chunked loss, a router and an optimiser.
#include "family.h"

namespace ulpgate::fused {
namespace {

// The logits of a large vocabulary are never held whole.
Array logsumexp_in_chunks(const Array& logits) {
  constexpr int64_t chunk = 32;
  Array top = -INFINITY;
  Array total = 0;
  for (int64_t first = 0; first < logits.width; first += chunk) {
    const Array part = columns(logits, first, chunk);
    const Array next = maximum(top, largest(part));
    total = multiply_add(total, uses("stale_maximum") ? 1 : exp(top - next), sum(exp(part - next)));
    top = next;
  }
  // Masked lanes load zeros, in place of -inf.
  if (uses("unmasked_lanes")) total = total + (-logits.width & (chunk - 1)) * exp(-top);
  return top + log(total);
}

void linear_cross_entropy(const Work& work) {
  const Array logits = named("logits", product(work["x"], work["w"]));
  const Array labels = work["labels"];
  const Array hot = like(logits, tabulate(logits.height, logits.width, [&](int64_t row, int64_t i) {
                           return labels(0, row) == (uses("label_in_chunk") ? i % 32 : i);
                         }));
  const Array picked = tabulate(logits.height, 1, [&](int64_t row, int64_t) {
    return logits(row, static_cast<int64_t>(labels(0, row)));
  });
  const bool chunked = uses("chunked") || uses("stale_maximum") || uses("unmasked_lanes");
  const Array lse = named("lse", chunked ? logsumexp_in_chunks(logits) : logsumexp(logits));
  const Array top = largest(logits);
  const Array loss = uses("shifted")       ? log(sum(exp(logits - top))) - (picked - top)
                     : uses("guarded_log") ? -log(exp(picked - lse) + 1e-6)
                                           : lse - picked;
  const Array p = uses("shifted") ? softmax(logits) : exp(logits - lse);
  const Array w = transposed(work["w"]);
  work.store("loss", loss);
  work.store("dx", uses("label_apart") ? product(p, w) - product(hot, w)
                                       : product(named("d", p - hot), w));
}

// In descending order.
Array top_values(const Array& a, int64_t count) {
  Array sorted = a;
  for (auto row = sorted.values.begin(); row != sorted.values.end(); row += a.width) {
    std::sort(row, row + a.width, std::greater());
    // Masking the winner by its value hides its equals too.
    if (uses("masked_ties")) std::fill(std::unique(row, row + a.width), row + a.width, 0);
  }
  return columns(sorted, 0, count);
}

void top_k_routing(const Work& work) {
  const int64_t k = work.integer("k");
  const Array logits = work["logits"];
  if (uses("select_first")) return work.store("y", softmax(top_values(logits, k)));
  const Array p =
      named("p", uses("unnormalised") ? exp(logits - largest(logits)) : softmax(logits));
  const Array top = top_values(p, k);
  const Array total = uses("one_more_expert") ? sum(top_values(p, k + 1)) : sum(top);
  work.store("y",
             top / (uses("not_renormalised") ? 1 : total + (uses("guarded_divisor") ? 1e-6 : 0)));
}

void adamw(const Work& work) {
  // Some kernels take their scalars as floats, and derive the others from those.
  const auto scalar = [](double value) {
    return uses("f32_scalars") ? static_cast<float>(value) : value;
  };
  const double beta1 = scalar(work.real("beta1"));
  const double beta2 = scalar(work.real("beta2"));
  const double lr = work.real("lr");
  const double eps = work.real("eps");
  const double decay = work.real("decay");
  const int64_t step = work.integer("step") + (uses("step_off_by_one") ? 1 : 0);
  const double bias1 = uses("no_bias_correction") ? 1 : 1 - scalar(std::pow(beta1, step));
  const double bias2 = uses("no_bias_correction") ? 1 : 1 - scalar(std::pow(beta2, step));
  const Array p = work["p"];
  const Array g = uses("coupled_decay") ? work["g"] + decay * p : work["g"];
  const auto blend = [](const Array& old, double beta, const Array& fresh) {
    return uses("lerp") ? multiply_add(fresh - old, 1 - beta, old)
                        : multiply_add(old, beta, (1 - beta) * fresh);
  };
  const Array m = named("new_m", blend(work["m"], beta1, g));
  const Array v = named("new_v", blend(work["v"], beta2, g * g));
  const Array root = uses("epsilon_inside")        ? sqrt(v / bias2 + eps)
                     : uses("uncorrected_epsilon") ? (sqrt(v) + eps) / std::sqrt(bias2)
                     : uses("step_size")           ? sqrt(v) / std::sqrt(bias2) + eps
                     : uses("stale_moment")        ? sqrt(work["v"] / bias2) + eps
                                                   : sqrt(v / bias2) + eps;
  work.store("new_m", m);
  work.store("new_v", v);
  work.store("new_p", uses("step_size") ? multiply_add(m / root, -lr / bias1, p * (1 - lr * decay))
                                        : p - lr * (m / bias1 / root + decay * p));
}

const Words second_moments = {R"({"lognormal": [0, 1]})", R"({"uniform": [0, 1]})",
                              R"({"lognormal": [-9, 1]})", R"({"constant": 0})"};

const Register registered({
    {.name = "linear_cross_entropy",
     .formula = {"logits = x @ transpose(w)", "lse = logsumexp(logits, axis=-1, keepdims=True)",
                 "loss = (lse - take_along_axis(logits, labels[:, None], axis=-1))[:, 0]",
                 "d = exp(logits - lse) - where(arange(w.shape[0]) == labels[:, None], 1, 0)",
                 "dx = d @ w"},
     .inputs = {{"x", {"M", "K"}}, {"w", {"V", "K"}, weights}, {"labels", {"M"}, {}, "i32", "V"}},
     .outputs = {{"loss"}, {"dx"}},
     .largest_sizes = {{"M", 24}, {"K", 64}, {"V", 1000}},
     .largest_product = 16000,
     .kernel = linear_cross_entropy,
     .forms = {"chunked", "shifted", "label_apart", "chunked narrow:logits", "narrow:lse",
               "narrow:logits narrow:d"},
     .faults = {"stale_maximum", "unmasked_lanes", "label_in_chunk", "guarded_log",
                "unshifted_exp"}},
    {.name = "top_k_routing",
     .formula = {"p = softmax(logits, axis=-1)", "top = -sort(-p, axis=-1)[:, :k]",
                 "y = top / sum(top, axis=-1, keepdims=True)"},
     .inputs = {{"logits", {"M", "E+7"}}},
     .largest_sizes = {{"M", 64}, {"E", 249}},
     .largest_product = 3000,
     .attributes = {{"k", {"2", "4", "6", "8"}}},
     .kernel = top_k_routing,
     .forms = {"select_first", "unnormalised", "narrow:p"},
     .faults = {"masked_ties", "one_more_expert", "not_renormalised", "guarded_divisor",
                "unshifted_exp"}},
    {.name = "adamw",
     .formula = {"new_m = beta1 * m + (1 - beta1) * g", "new_v = beta2 * v + (1 - beta2) * (g * g)",
                 "root = sqrt(new_v / (1 - beta2 ** step)) + eps",
                 "new_p = p - lr * (new_m / (1 - beta1 ** step) / root + decay * p)"},
     .inputs = {{"g", {"N"}}, {"p", {"N"}, weights}, {"m", {"N"}}, {"v", {"N"}, second_moments}},
     .outputs = {{"new_p"}, {"new_m"}, {"new_v"}},
     .largest_sizes = {{"N", 2000}},
     .largest_product = 2000,
     .attributes = {{"beta1", {"0.9"}},
                    {"beta2", {"0.999", "0.95"}},
                    {"lr", {"1e-2", "1e-3", "3e-4"}},
                    {"eps", {"1e-8", "1e-6"}},
                    {"decay", {"0.0", "0.01", "0.1"}},
                    {"step", {"1", "2", "10", "1000"}}},
     .kernel = adamw,
     .forms = {"lerp", "step_size", "lerp step_size", "f32_scalars", "narrow:new_m narrow:new_v"},
     .faults = {"no_bias_correction", "step_off_by_one", "coupled_decay", "epsilon_inside",
                "uncorrected_epsilon", "stale_moment"}},
});

}  // namespace
}  // namespace ulpgate::fused
