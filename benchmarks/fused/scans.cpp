// Running sums, with and without decay.
#include "family.h"

namespace ulpgate::fused {
namespace {

constexpr int64_t block = 16;

// y[t] = keep[t] * y[t - 1] + x[t] on [first, end) of a row, from a state of zero. Each `keep`
// becomes the product of those up to it.
void scan_range(Array& keep, Array& x, int64_t row, int64_t first, int64_t end) {
  const Type state = uses("narrow_accumulator") ? choices.narrow : Type::f32;
  const bool fuses = uses("fma");
  const auto combine = [&](int64_t earlier, int64_t t) {
    x(row, t) = round_as(state, fuses ? std::fma(keep(row, t), x(row, earlier), x(row, t))
                                      : keep(row, t) * x(row, earlier) + x(row, t));
    keep(row, t) *= keep(row, earlier);
  };
  if (!uses("doubling")) {
    for (int64_t t = first + 1; t < end; ++t) combine(t - 1, t);
    return;
  }
  // Hillis and Steele's, as in a warp.
  for (int64_t step = 1; step < end - first; step *= 2) {
    for (int64_t t = end - 1; t >= first + step; --t) combine(t - step, t);
  }
}

Array scan(const Array& decay, const Array& terms) {
  Array x = widened(terms);
  Array keep = Array(x.height, x.width) + decay;
  const bool chunked =
      uses("chunked") || uses("narrow_carry") || uses("early_carry") || uses("dropped_carry");
  const int64_t size = chunked ? block : x.width;
  const Type carried = uses("narrow_carry") ? choices.narrow : Type::f32;
  for (int64_t row = 0; row < x.height; ++row) {
    for (int64_t first = 0; first < x.width; first += size) {
      const int64_t end = std::min(first + size, x.width);
      scan_range(keep, x, row, first, end);
      if (first == 0 || (uses("dropped_carry") && end == x.width)) continue;
      const float carry = round_as(carried, x(row, first - (uses("early_carry") ? 2 : 1)));
      for (int64_t t = first; t < end; ++t) x(row, t) += keep(row, t) * carry;
    }
  }
  return like(terms, x);
}

void weighted_cumsum(const Work& work) {
  const Array terms = named("terms", work["x"] * work["w"]);
  work.store("y", uses("exclusive") ? scan(1, terms) - terms : scan(1, terms));
}

// A state-space layer with one state a channel, as in Mamba.
void decayed_scan(const Work& work) {
  const Array dt = work["dt"];
  const Array rate = -dt * transposed(work["a"]);
  const Array terms = named("terms", uses("unscaled_input") ? work["x"] : dt * work["x"]);
  if (uses("first_order_decay")) return work.store("y", scan(1 + rate, terms));
  if (uses("recurrent") || uses("narrow_decay"))
    return work.store("y", scan(narrowed_if("narrow_decay", exp(rate)), terms));
  const Array level = scan(1, rate);
  Array y = terms;
  for (int64_t t = 0; t < y.width; ++t) {
    const Array gaps = columns(level, t, 1) - columns(level, 0, t + 1);
    set_columns(y, t, sum(exp(gaps), columns(terms, 0, t + 1)));
  }
  work.store("y", y);
}

const Words time_steps = {R"({"uniform": [0.001, 0.1]})", R"({"lognormal": [-2, 1]})",
                          R"({"constant": 0.01})"};

const Register registered({
    {.name = "weighted_cumsum",
     .formula = {"terms = x * w", "y = cumsum(terms, axis=-1)"},
     .inputs = {{"x", {"M", "N"}}, {"w", {"N"}, gains}},
     .largest_sizes = {{"M", 16}, {"N", 4096}},
     .largest_product = 5000,
     .kernel = weighted_cumsum,
     .forms = {"doubling", "chunked", "chunked doubling", "chunked narrow:terms"},
     .faults = {"exclusive", "narrow_carry", "early_carry", "dropped_carry"}},
    {.name = "decayed_scan",
     .formula = {"level = cumsum(-dt * a[:, None], axis=-1)", "terms = dt * x",
                 "decay = tril(exp(tril(level[:, :, None] - level[:, None, :])))",
                 "y = sum(decay * terms[:, None, :], axis=-1)"},
     .inputs = {{"x", {"M", "T"}},
                {"dt", {"M", "T"}, time_steps},
                {"a", {"M"}, {R"({"uniform": [1, 16]})", R"({"uniform": [0.1, 1]})"}}},
     .largest_sizes = {{"M", 8}, {"T", 64}},
     .largest_product = 100,
     .kernel = decayed_scan,
     .forms = {"recurrent", "recurrent doubling", "recurrent chunked", "chunked doubling",
               "recurrent narrow:terms"},
     .faults = {"unscaled_input", "first_order_decay", "narrow_decay", "narrow_carry",
                "early_carry", "dropped_carry"}},
});

}  // namespace
}  // namespace ulpgate::fused
