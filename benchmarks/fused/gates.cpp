// Gated activations, their gradients, and the products around them.
#include <numbers>

#include "family.h"

namespace ulpgate::fused {
namespace {

Array gated(const Array& g, const Array& u) {
  if (uses("swapped_halves")) return silu(u) * g;
  if (uses("quick_gelu")) return g * sigmoid(1.702 * g) * u;
  if (uses("clipped_gate")) return g * sigmoid(maximum(g, -8)) * u;
  if (uses("one_quotient")) return g * u / (1 + exp(-g));
  return named("a", silu(g)) * u;
}

void swiglu(const Work& work) {
  const Array x = work["x"];
  const int64_t half = x.width / 2;
  work.store("y", gated(columns(x, 0, half), columns(x, half, half)));
}

void swiglu_backward(const Work& work) {
  const Array g = work["g"];
  const Array s = named("s", sigmoid(g));
  const Array a = named("a", g * s);
  const Array slope = uses("constant_sigmoid") ? s
                      : uses("wrong_sign")     ? s * (1 - g * (1 - s))
                      : uses("from_silu")      ? multiply_add(a, 1 - s, s)
                      : uses("expanded")       ? multiply_add(-a, s, s + a)
                      : uses("mirrored")       ? s * (1 + g * sigmoid(-g))
                                               : s * multiply_add(g, 1 - s, 1);
  work.store("dg", named("da", work["dy"] * work["u"]) * slope);
  work.store("du", work["dy"] * a);
}

const double root_of_two_over_pi = std::sqrt(2 / std::numbers::pi);

// Abramowitz and Stegun's 7.1.25, good to 2.5e-5.
float short_erf(float x) {
  const float t = 1 / (1 + 0.47047F * std::abs(x));
  const float tail = t * (0.3480242F + t * (-0.0958798F + t * 0.7478556F)) * std::exp(-x * x);
  return std::copysign(1 - tail, x);
}

void geglu(const Work& work) {
  const Array g = work["g"];
  const Array z = uses("short_constant") ? g * 0.707 : g / std::sqrt(2);
  const Array odd = uses("tanh_for_erf") ? tanh(root_of_two_over_pi * (g + 0.044715 * g * g * g))
                                         : map(z, uses("short_erf") ? short_erf : erff);
  const Array a = uses("erfc")       ? 0.5 * g * map(-z, erfcf)
                  : uses("expanded") ? multiply_add(0.5 * g, odd, 0.5 * g)
                                     : 0.5 * g * (1 + odd);
  work.store("y", named("a", a) * work["u"]);
}

void geglu_backward(const Work& work) {
  const Array g = work["g"];
  const double c = uses("short_constant") ? 0.7979 : root_of_two_over_pi;
  const double k = uses("short_cubic") ? 0.0447 : 0.044715;
  const Array z = uses("horner") ? g * multiply_add(g * g, c * k, c) : c * (g + k * g * g * g);
  const Array dz = c * (1 + (uses("underived_cube") ? k : 3 * k) * g * g);
  const Array t = named("t", uses("tanh_by_exp") ? 1 - 2 / (exp(2 * z) + 1) : tanh(z));
  const Array cdf = uses("logistic") ? sigmoid(2 * z) : 0.5 * (1 + t);
  const Array slope = uses("logistic") ? cdf + 2 * g * cdf * (1 - cdf) * dz
                                       : cdf + 0.5 * g * multiply_add(-t, t, 1) * dz;
  work.store("dg", work["dy"] * work["u"] * slope);
  work.store("du", work["dy"] * named("a", g * cdf));
}

void gated_mlp(const Work& work) {
  const Array g = named("g", product(work["x"], work["gate"]));
  const Array u = named("u", product(work["x"], work["up"]));
  work.store("y", product(named("h", gated(g, u)), work["down"]));
}

void routed_matmul(const Work& work) {
  const Array tokens = transposed(work["x"]);
  const Array experts = work["experts"];
  const Array shares = work["share"];
  for (int64_t token = 0; token < tokens.width; ++token) {
    const Array x = transposed(columns(tokens, token, 1));
    const Array w = work.slice("w", experts(0, uses("expert_by_pair") ? token & ~1 : token));
    const Array share = narrowed_if("narrow_share", columns(shares, token, 1));
    work.store("y", uses("share_first") ? product(x * share, w) : named("h", product(x, w)) * share,
               token);
  }
}

const Register registered({
    {.name = "swiglu",
     .formula = {"half = x.shape[-1] // 2", "a = silu(x[:, :half])", "y = a * x[:, half:]"},
     .inputs = {{"x", {"M", "2*N"}}},
     .largest_sizes = {{"M", 32}, {"N", 2048}},
     .largest_product = 3000,
     .kernel = swiglu,
     .forms = {"one_quotient", "two_sided_sigmoid", "narrow:a"},
     .faults = {"swapped_halves", "quick_gelu", "clipped_gate"}},
    {.name = "swiglu_backward",
     .formula = {"s = sigmoid(g)", "a = g * s", "da = dy * u", "dg = da * (s * (1 + g * (1 - s)))",
                 "du = dy * a"},
     .inputs = {{"g", {"M", "N"}}, {"u", {"M", "N"}}, {"dy", {"M", "N"}}},
     .outputs = {{"dg"}, {"du"}},
     .largest_sizes = {{"M", 32}, {"N", 2048}},
     .largest_product = 3000,
     .kernel = swiglu_backward,
     .forms = {"from_silu", "expanded", "mirrored", "two_sided_sigmoid", "narrow:s",
               "narrow:a narrow:da"},
     .faults = {"constant_sigmoid", "wrong_sign"}},
    {.name = "geglu",
     .formula = {"a = 0.5 * g * (1 + erf(g / sqrt(2)))", "y = a * u"},
     .inputs = {{"g", {"M", "N"}}, {"u", {"M", "N"}}},
     .largest_sizes = {{"M", 32}, {"N", 2048}},
     .largest_product = 3000,
     .kernel = geglu,
     .forms = {"erfc", "expanded", "expanded fma", "narrow:a"},
     .faults = {"tanh_for_erf", "short_erf", "short_constant"}},
    {.name = "geglu_backward",
     .formula = {"c = sqrt(2 / pi)", "t = tanh(c * (g + 0.044715 * g ** 3))", "cdf = 0.5 * (1 + t)",
                 "dz = c * (1 + 3 * 0.044715 * g * g)", "a = g * cdf",
                 "dg = dy * u * (cdf + 0.5 * g * (1 - t * t) * dz)", "du = dy * a"},
     .inputs = {{"g", {"M", "N"}}, {"u", {"M", "N"}}, {"dy", {"M", "N"}}},
     .outputs = {{"dg"}, {"du"}},
     .largest_sizes = {{"M", 32}, {"N", 1024}},
     .largest_product = 2000,
     .kernel = geglu_backward,
     .forms = {"horner", "logistic", "tanh_by_exp", "narrow:t", "narrow:a"},
     .faults = {"short_constant", "short_cubic", "underived_cube"}},
    {.name = "gated_mlp",
     .formula = {"g = x @ transpose(gate)", "u = x @ transpose(up)", "a = silu(g)", "h = a * u",
                 "y = h @ transpose(down)"},
     .inputs = {{"x", {"M", "K"}},
                {"gate", {"N", "K"}, weights},
                {"up", {"N", "K"}, weights},
                {"down", {"K", "N"}, weights}},
     .largest_sizes = {{"M", 16}, {"K", 128}, {"N", 256}},
     .largest_product = 12000,
     .kernel = gated_mlp,
     .forms = {"one_quotient", "narrow:h", "narrow:g narrow:u narrow:a narrow:h"},
     .faults = {"swapped_halves", "quick_gelu", "clipped_gate"}},
    {.name = "routed_matmul",
     .formula = {"h = (w[experts] @ x[:, :, None])[:, :, 0]", "y = h * share[:, None]"},
     .inputs = {{"x", {"M", "K"}},
                {"w", {"E", "N", "K"}, weights},
                {"experts", {"M"}, {}, "i32", "E"},
                {"share", {"M"}, {R"({"uniform": [0, 1]})"}}},
     .largest_sizes = {{"M", 16}, {"E", 4}, {"K", 512}, {"N", 48}},
     .largest_product = 24000,
     .kernel = routed_matmul,
     .forms = {"share_first", "narrow:h"},
     .faults = {"expert_by_pair", "narrow_share"}},
});

}  // namespace
}  // namespace ulpgate::fused
