#include "ops/attention_head.h"

#include <algorithm>

namespace ulpgate {
namespace {

constexpr int64_t rows_per_tile = 32;
// Roughly what a product costs here, where one in the tiled reference costs 1.
constexpr double slowness = 16;

Noisy rows_with_witness(DType accumulator, const Heads& output, const OpenHead& open,
                        const Indices& indices) {
  // In the order of the heads and their rows, so that each is computed once.
  std::vector<Shape> places;
  for (const int64_t index : indices) places.push_back(output.coordinates_of(index));
  Indices order = index_range(0, std::ssize(indices));
  std::ranges::sort(order, {}, [&](int64_t i) -> const Shape& { return places[i]; });
  Noisy result = Noisy::zeros(accumulator, indices.size());
  Noisy row = result;
  RowOfHead row_of;
  Shape last = {-1, -1, -1};
  for (const int64_t i : order) {
    const Shape& at = places[i];
    const bool same_head = at[0] == last[0] && at[1] == last[1];
    if (!same_head) row_of = open(at[0], at[1]);
    if (!same_head || at[2] != last[2]) row = row_of(at[2], Witness::yes);
    result.assign(i, row.gather({at[3]}));
    last = at;
  }
  return result;
}

// For these positions of every head.
Reference reference_at(DType accumulator, const Heads& output, const OpenHead& open,
                       Indices positions) {
  const int64_t heads = output.shape[0] * output.shape[1];
  const int64_t count = std::ssize(positions);
  return {
      heads * divide_up(count, rows_per_tile),
      [=, positions = std::move(positions)](int64_t tile, const Sink& sink) {
        const int64_t batch = tile % heads / output.shape[1];
        const int64_t head = tile % output.shape[1];
        const RowOfHead row_of = open(batch, head);
        const int64_t first = tile / heads * rows_per_tile;
        for (int64_t i = first; i < std::min(first + rows_per_tile, count); ++i)
          sink(output.row(batch, head, positions[i]), row_of(positions[i], Witness::no));
      },
      [=](const Indices& indices) { return rows_with_witness(accumulator, output, open, indices); },
      heads * count};
}

// Under a running maximum, any key may have a weight of 1 for a while, and in base 2 a little more.
// These sums are unspecified where that could overflow.
std::optional<Noisy> totals_if_huge(const Context& context, const Noisy& values, size_t runs) {
  const double limit = ordinary_range(context.model.accumulator).largest;
  const auto is_huge = [&](double value) { return std::abs(value) > limit; };
  if (std::ranges::none_of(values.values(), is_huge)) return std::nullopt;
  return within_range(sums(2 * values, runs, context.model));
}

}  // namespace

AttentionScores::AttentionScores(const Context& context, const Noisy& rows, size_t count,
                                 const Noisy& other, Witness witness)
    : values(context.problem.attributes.real("scale") *
             prescaled(weighted_sums(rows, other, count, context.model, witness))) {
  if (const long double cap = context.problem.attributes.real("softcap"); cap > 0) {
    squashed = tanh(1 / cap * values);
    values = cap * *squashed;
  }
  values = context.intermediate(within_range(values), "scores");
}

Noisy attention_mask(const Context& context, const AttentionLayout& layout, int64_t batch,
                     const Indices& places) {
  const int64_t length = layout.length(context.inputs, batch);
  const Tensor* mask = context.problem.has("mask") ? &context.inputs.at("mask") : nullptr;
  const Strides strides =
      mask != nullptr ? broadcast_strides(mask->shape(), layout.masked_scores()) : Strides(4);
  std::vector<double> added(places.size(), -INFINITY);
  Indices seen;
  Indices in_mask;
  for (int64_t i = 0; i < std::ssize(places); ++i) {
    const int64_t row = places[i] / layout.keys();
    const int64_t key = places[i] % layout.keys();
    const int64_t query = row % layout.queries();
    if (!layout.seen(query, length).holds(key)) continue;
    added[i] = 0;
    if (mask == nullptr) continue;
    seen.push_back(i);
    in_mask.push_back(batch * strides[0] + row / layout.queries() * strides[1] +
                      query * strides[2] + key * strides[3]);
  }
  if (mask != nullptr) {
    const std::vector<double> values = mask->gather(in_mask);
    for (size_t i = 0; i < seen.size(); ++i) added[seen[i]] = values[i];
  }
  return context.operand(Noisy::input(context.model.accumulator, added));
}

AttentionHead::AttentionHead(const Context& context, const AttentionLayout& layout, int64_t batch,
                             int64_t head)
    : context_(context),
      layout_(layout),
      rounding_(context),
      batch_(batch),
      head_(head),
      length_(layout.length(context.inputs, batch)),
      keys_(load("k", false)),
      values_(load("v", true)),
      value_totals_(totals_if_huge(context, values_, layout.v.shape[3])) {}

Noisy AttentionHead::load(const std::string& input, bool transposed) const {
  const Heads& heads = input == "k" ? layout_.k : layout_.v;
  return context_.load(input,
                       heads.matrix(batch_, head_ / layout_.group_size(), 1, length_, transposed));
}

AttentionRow AttentionHead::row(int64_t query, Witness witness) const {
  const int64_t first = (head_ * layout_.queries() + query) * layout_.keys();
  const Noisy mask = attention_mask(context_, layout_, batch_, index_range(first, length_));
  AttentionScores scores(context_, keys_, length_,
                         context_.load("q", layout_.q.row(batch_, head_, query)), witness);
  Noisy logits = scores.values + mask;
  Noisy largest = maxima(logits, 1);
  Noisy powers = exp(logits - largest.without_noise());
  Noisy total = sums(powers, 1, context_.model);
  return {std::move(scores), std::move(logits), std::move(largest),
          std::move(powers), std::move(total),  std::ranges::count(mask.values(), -INFINITY)};
}

Noisy AttentionHead::output(int64_t query, const AttentionRow& row, Witness witness) const {
  if (row.sees_no_key()) return zeros_unless_spoilt(query, row);
  const Noisy weights = context_.operand(context_.intermediate(row.powers, "probabilities"));
  Noisy y = rounding_.of_means(
      weighted_sums(values_, weights, layout_.y.shape[3], context_.model, witness) /
          context_.shared(row.total),
      values_, row.powers, row.total, witness);
  if (value_totals_) y = unspecified_with(y, *value_totals_);
  // Kernels skip hidden keys or multiply them by zero, which differ where they are not finite.
  return row.hidden > 0 || std::ranges::any_of(row.logits.values(), is_minus_infinity)
             ? unspecified_where(y, is_nan, y)
             : y;
}

Noisy AttentionHead::logsumexp(const AttentionRow& row) const {
  if (row.sees_no_key()) return row.largest.unspecified();
  // Kernels that work in base 2 scale the sum there and back.
  const Noisy lse =
      prescaled(prescaled(row.largest + log(rounding_.of_total(row.total, row.powers))));
  // A row with an infinite score gives that or NaN.
  return unspecified_where(lse, is_not_finite, lse);
}

// A row with no key to see is zero, unless multiplying its inputs by zero, or masking a score that
// has overflowed, would give NaN.
Noisy AttentionHead::zeros_unless_spoilt(int64_t query, const AttentionRow& row) const {
  Noisy zeros = Noisy::zeros(context_.model.accumulator, layout_.y.shape[3]);
  for (const Noisy& input :
       {keys_, values_, context_.load("q", layout_.q.row(batch_, head_, query))}) {
    if (std::ranges::any_of(input.values(), is_not_finite)) return zeros.unspecified();
  }
  const Expected scores = within_range(row.scores.values).expected();
  return std::ranges::any_of(scores.error_bound, is_not_finite) ? zeros.unspecified() : zeros;
}

Reference reference_by_heads(const Context& context, const Heads& output, const OpenHead& open) {
  if (element_count(output.shape) == 0) return {};
  const DType accumulator = context.model.accumulator;
  Reference whole = reference_at(accumulator, output, open, index_range(0, output.shape[2]));
  whole.sample = [=](double share) {
    return reference_at(accumulator, output, open,
                        sampled_lines(output.shape[2], share / slowness));
  };
  return whole;
}

double attention_flop(const Context& context, const AttentionLayout& layout) {
  double pairs = 0;
  for (int64_t batch = 0; batch < layout.batches(); ++batch) {
    const int64_t length = layout.length(context.inputs, batch);
    for (int64_t query = 0; query < layout.queries(); ++query) {
      const KeyRange seen = layout.seen(query, length);
      pairs += static_cast<double>(seen.end - seen.first);
    }
  }
  return 2 * pairs * static_cast<double>(layout.heads() * (layout.k.shape[3] + layout.v.shape[3]));
}

Reference attention_reference(const Context& context, const std::string& output) {
  if (element_count(context.problem.outputs.at(output).shape) == 0) return {};
  const auto layout = std::make_shared<const AttentionLayout>(context.problem);
  const bool is_lse = output == "lse";
  const Heads rows({layout->batches(), layout->heads(), layout->queries(), 1}, 0);
  Reference reference =
      reference_by_heads(context, is_lse ? rows : layout->y,
                         [&context, layout, is_lse](int64_t batch, int64_t number) -> RowOfHead {
                           return [is_lse, head = AttentionHead(context, *layout, batch, number)](
                                      int64_t query, Witness witness) {
                             const AttentionRow row = head.row(query, witness);
                             return is_lse ? head.logsumexp(row) : head.output(query, row, witness);
                           };
                         });
  reference.flop = attention_flop(context, *layout);
  return reference;
}

}  // namespace ulpgate
