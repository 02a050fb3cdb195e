// Norms with a residual, their gradients, and quantisation by token.
#include "family.h"

namespace ulpgate::fused {
namespace {

const Words epsilons = {"1e-5", "1e-5", "1e-6", "1e-3"};

Array inverse_deviation(const Work& work, const Array& variance) {
  const double epsilon = work.real("eps");
  if (uses("epsilon_outside")) return 1 / (sqrt(variance) + epsilon);
  if (uses("epsilon_as_floor")) return rsqrt(maximum(variance, epsilon));
  return rsqrt(variance + (uses("wrong_epsilon") ? epsilon / 10 : epsilon));
}

Array inverse_rms(const Work& work, const Array& x) {
  if (!uses("from_length")) return inverse_deviation(work, mean(x, x));
  return std::sqrt(x.width) / sqrt(sum(x, x) + x.width * work.real("eps"));
}

struct Moments {
  Array mean;
  Array variance;
};

// Chan's merge of blocks, which for blocks of one value is Welford's update.
Moments merged_moments(const Array& x, int64_t block) {
  Moments rows = {Array(x.height, 1), Array(x.height, 1)};
  for (int64_t row = 0; row < x.height; ++row) {
    float centre = 0;
    float squares = 0;
    for (int64_t seen = 0; seen < x.width; seen += block) {
      const int64_t count = std::min(block, x.width - seen);
      float own_centre = 0;
      float own_squares = 0;
      for (int64_t k = seen; k < seen + count; ++k) own_centre += x(row, k);
      own_centre /= count;
      for (int64_t k = seen; k < seen + count; ++k)
        own_squares += (x(row, k) - own_centre) * (x(row, k) - own_centre);
      const float step = own_centre - centre;
      const float share = static_cast<float>(count) / (seen + count);
      centre += step * share;
      squares += own_squares + step * step * seen * share;
    }
    rows.mean(row, 0) = centre;
    rows.variance(row, 0) = squares / x.width;
  }
  return rows;
}

Moments moments_of(const Array& x) {
  if (uses("welford") || uses("merged")) return merged_moments(x, uses("merged") ? 32 : 1);
  const Array centre = mean(widened(x));
  if (uses("naive_variance")) return {centre, mean(x, x) - centre * centre};
  Array variance = mean(x - centre, x - centre);
  if (uses("sample_variance")) variance = variance * (x.width / std::max(x.width - 1., 1.));
  // Masked lanes load zeros, which are no longer zero once the mean is taken off.
  if (uses("unmasked_lanes")) variance = variance + centre * centre * (-x.width & 7) / x.width;
  return {like(x, centre), like(x, variance)};
}

Array column_sums(const Array& a, const Array& b = 1) { return sum(transposed(a), transposed(b)); }

void add_rms_norm(const Work& work) {
  const Array unrounded = work["x"] + work["residual"];
  const Array h = named("h", unrounded);
  const Array measured = uses("statistics_of_x")    ? work["x"]
                         : uses("statistics_first") ? unrounded
                                                    : h;
  const Array r = named("r", inverse_rms(work, measured));
  work.store("h", h);
  work.store("y", uses("weight_first") ? h * (r * work["w"]) : named("n", h * r) * work["w"]);
}

void residual_layer_norm(const Work& work) {
  const Array h = named("h", multiply_add(work["residual"], work.real("alpha"), work["x"]));
  const Moments moments = moments_of(h);
  const Array mu = named("mu", moments.mean);
  const Array r = named("r", inverse_deviation(work, moments.variance));
  if (uses("affine")) {
    const Array slope = r * work["w"];
    return work.store("y", multiply_add(h, slope, work["b"] - mu * slope));
  }
  const Array n = uses("scaled_apart") ? multiply_add(h, r, -mu * r) : (h - mu) * r;
  work.store("y", multiply_add(named("n", n), work["w"], work["b"]));
}

void rms_norm_backward(const Work& work) {
  const Array x = work["x"];
  const Array dy = work["dy"];
  const Array r = named("r", inverse_rms(work, x));
  const Array n = named("n", x * r);
  const Array g = named("g", dy * work["w"]);
  const Array along = uses("constant_statistics") ? 0 : mean(uses("unweighted_term") ? dy : g, n);
  work.store("dx",
             uses("cubed") ? r * g - x * (r * r * r * mean(g, x)) : r * multiply_add(-n, along, g));
  work.store("dw", uses("cubed") ? column_sums(dy * x, r) : column_sums(dy, n));
}

void layer_norm_backward(const Work& work) {
  const Array x = work["x"];
  const Array dy = work["dy"];
  const Moments moments = moments_of(x);
  const Array mu = named("mu", moments.mean);
  const Array r = named("r", inverse_deviation(work, moments.variance));
  const Array n = named("n", uses("scaled_apart") ? multiply_add(x, r, -mu * r) : (x - mu) * r);
  const Array g = dy * work["w"];
  if (uses("affine")) {
    // As PyTorch's CPU kernel: dx is linear in g and x, with coefficients from two sums.
    const Array slope = (mean(g) * mu - mean(g, x)) * r * r * r;
    work.store("dx", multiply_add(r, g, multiply_add(slope, x, -slope * mu - mean(g) * r)));
  } else {
    work.store("dx", r * (g - (uses("constant_mean") ? 0 : mean(g)) - n * mean(g, n)));
  }
  work.store("dw", column_sums(dy, n));
  work.store("db", column_sums(dy));
}

void quantise(const Work& work, const Array& narrow, double limit) {
  // Eager code widens before it computes an f32 scale, though its declaration does not ask for
  // that.
  const Array x = uses("narrow_throughout") ? narrow : widened(narrow);
  const Array top = maximum(largest(uses("signed_maximum") ? x : abs(x)), 1e-10);
  if (uses("wrong_limit")) limit = limit == 127 ? 128 : 240;
  const Array scale = narrowed_if("narrow_scale", top / limit);
  const Array steps =
      narrowed_if("narrow_quotient", uses("multiplier") ? x * (limit / top) : x / scale);
  work.store("scale", scale);
  work.store("q", uses("ties_away") ? map(steps, roundf) : steps);
}

void token_int8(const Work& work) { quantise(work, named("h", work["x"] * work["smooth"]), 127); }

void rms_norm_fp8(const Work& work) {
  const Array x = work["x"];
  quantise(work, named("h", named("n", x * inverse_rms(work, x)) * work["w"]), 448);
}

const Register registered({
    {.name = "add_rms_norm",
     .formula = {"h = x + residual", "r = rsqrt(mean(h * h, axis=-1, keepdims=True) + eps)",
                 "n = h * r", "y = n * w"},
     .inputs = {{"x", {"M", "N"}}, {"residual", {"M", "N"}}, {"w", {"N"}, gains}},
     .outputs = {{"y"}, {"h"}},
     .largest_sizes = {{"M", 64}, {"N", 4096}},
     .largest_product = 6000,
     .attributes = {{"eps", epsilons}},
     .kernel = add_rms_norm,
     .forms = {"from_length", "weight_first", "narrow:h", "narrow:h statistics_first", "narrow:r",
               "narrow:h narrow:n"},
     .faults = {"epsilon_outside", "epsilon_as_floor", "wrong_epsilon", "statistics_of_x"}},
    {.name = "residual_layer_norm",
     .formula = {"h = alpha * residual + x", "mu = mean(h, axis=-1, keepdims=True)",
                 "r = rsqrt(var(h, axis=-1, keepdims=True) + eps)", "n = (h - mu) * r",
                 "y = n * w + b"},
     .inputs =
         {{"x", {"M", "N"}}, {"residual", {"M", "N"}}, {"w", {"N"}, gains}, {"b", {"N"}, weights}},
     .largest_sizes = {{"M", 64}, {"N", 4096}},
     .largest_product = 6000,
     .attributes = {{"eps", epsilons}, {"alpha", {"1.0", "1.0", "2.213"}}},
     .kernel = residual_layer_norm,
     .forms = {"welford", "merged", "scaled_apart", "affine", "welford affine", "narrow:h",
               "narrow:n", "narrow:mu narrow:r"},
     .faults = {"epsilon_outside", "wrong_epsilon", "naive_variance", "sample_variance",
                "unmasked_lanes"}},
    {.name = "rms_norm_backward",
     .formula = {"r = rsqrt(mean(x * x, axis=-1, keepdims=True) + eps)", "n = x * r", "g = dy * w",
                 "dx = r * (g - n * mean(g * n, axis=-1, keepdims=True))",
                 "dw = sum(dy * n, axis=0)"},
     .inputs = {{"x", {"M", "N"}}, {"dy", {"M", "N"}}, {"w", {"N"}, gains}},
     .outputs = {{"dx"}, {"dw"}},
     .largest_sizes = {{"M", 256}, {"N", 2048}},
     .largest_product = 4000,
     .attributes = {{"eps", epsilons}},
     .kernel = rms_norm_backward,
     .forms = {"cubed", "from_length", "narrow:r", "narrow:n narrow:g"},
     .faults = {"epsilon_outside", "wrong_epsilon", "constant_statistics", "unweighted_term"}},
    {.name = "layer_norm_backward",
     .formula = {"mu = mean(x, axis=-1, keepdims=True)",
                 "r = rsqrt(var(x, axis=-1, keepdims=True) + eps)", "n = (x - mu) * r",
                 "g = dy * w", "along = mean(g * n, axis=-1, keepdims=True)",
                 "dx = r * (g - mean(g, axis=-1, keepdims=True) - n * along)",
                 "dw = sum(dy * n, axis=0)", "db = sum(dy, axis=0)"},
     .inputs = {{"x", {"M", "N"}}, {"dy", {"M", "N"}}, {"w", {"N"}, gains}},
     .outputs = {{"dx"}, {"dw"}, {"db"}},
     .largest_sizes = {{"M", 256}, {"N", 2048}},
     .largest_product = 4000,
     .attributes = {{"eps", epsilons}},
     .kernel = layer_norm_backward,
     .forms = {"welford", "scaled_apart", "affine", "narrow:n", "narrow:mu narrow:r"},
     .faults = {"wrong_epsilon", "naive_variance", "sample_variance", "constant_mean"}},
    {.name = "token_int8",
     .formula = {"h = x * smooth",
                 "scale = maximum(max(abs(h), axis=-1, keepdims=True), 1e-10) / 127",
                 "q = cast(h / scale, 'i8')"},
     .inputs = {{"x", {"M", "N"}}, {"smooth", {"N"}, gains}},
     .outputs = {{"q", "i8"}, {"scale", "f32"}},
     .largest_sizes = {{"M", 64}, {"N", 4096}},
     .largest_product = 6000,
     .kernel = token_int8,
     .forms = {"multiplier", "narrow:h", "eager narrow_throughout"},
     .faults = {"signed_maximum", "wrong_limit", "narrow_scale", "narrow_quotient", "ties_away"}},
    {.name = "rms_norm_fp8",
     .formula = {"n = x * rsqrt(mean(x * x, axis=-1, keepdims=True) + eps)", "h = n * w",
                 "scale = maximum(max(abs(h), axis=-1, keepdims=True), 1e-10) / 448",
                 "q = cast(h / scale, 'f8e4m3')"},
     .inputs = {{"x", {"M", "N"}}, {"w", {"N"}, gains}},
     .outputs = {{"q", "f8e4m3"}, {"scale", "f32"}},
     .largest_sizes = {{"M", 64}, {"N", 4096}},
     .largest_product = 6000,
     .attributes = {{"eps", epsilons}},
     .kernel = rms_norm_fp8,
     .forms = {"multiplier", "from_length", "narrow:h", "narrow:n narrow:h",
               "eager narrow_throughout"},
     .faults = {"signed_maximum", "wrong_limit", "narrow_scale", "narrow_quotient",
                "wrong_epsilon"}},
});

}  // namespace
}  // namespace ulpgate::fused
