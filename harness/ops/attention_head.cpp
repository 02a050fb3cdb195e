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
std::optional<Noisy> totals_if_huge(const Context& context, const HeadMatrix& values) {
  if (values.largest() <= ordinary_range(context.model.accumulator).largest) return std::nullopt;
  return values.of_columns(values.all_rows(), [&](const Noisy& columns, size_t count) {
    return within_range(sums(2 * columns, count, context.model));
  });
}

}  // namespace

AttentionScores::AttentionScores(const Context& context, const Noisy& products)
    : values(context.problem.attributes.real("scale") * prescaled(products)) {
  if (const long double cap = context.problem.attributes.real("softcap"); cap > 0) {
    squashed = tanh(1 / cap * values);
    values = cap * *squashed;
  }
  values = context.intermediate(within_range(std::move(values)), "scores");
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
  // Neighbouring places mostly share a query, whose row is found once.
  KeyRange row = {0, 0};
  KeyRange visible = row;
  int64_t row_in_mask = 0;
  for (int64_t i = 0; i < std::ssize(places); ++i) {
    if (!row.holds(places[i])) {
      const int64_t number = places[i] / layout.keys();
      const int64_t query = number % layout.queries();
      row = {number * layout.keys(), (number + 1) * layout.keys()};
      visible = layout.seen(query, length);
      row_in_mask =
          batch * strides[0] + number / layout.queries() * strides[1] + query * strides[2];
    }
    const int64_t key = places[i] - row.first;
    if (!visible.holds(key)) continue;
    added[i] = 0;
    if (mask == nullptr) continue;
    seen.push_back(i);
    in_mask.push_back(row_in_mask + key * strides[3]);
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
      keys_(matrix_of("k", layout.k)),
      values_(matrix_of("v", layout.v)),
      value_totals_(totals_if_huge(context, values_)) {}

HeadMatrix AttentionHead::matrix_of(const std::string& input, const Heads& heads) const {
  return {context_, input, heads.row_starts(batch_, head_ / layout_.group_size(), 1, length_),
          heads.shape[3]};
}

Noisy AttentionHead::query_at(int64_t query) const {
  return context_.load("q", layout_.q.row(batch_, head_, query));
}

AttentionRow AttentionHead::row(int64_t query, Witness witness) const {
  return row_over(keys_.all_rows(), query, witness);
}

// A guess at how a kernel adds is made for sums of one length.
AttentionRow AttentionHead::visible_row(int64_t query, Witness witness) const {
  const KeyRange seen = layout_.seen(query, length_);
  if (seen.size() == 0 || seen.size() == length_ || witness == Witness::yes ||
      context_.model.adds_as_guessed() || !keys_.is_plain() || !values_.is_plain())
    return row(query, witness);
  double reach = 0;  // of any score
  for (const double value : query_at(query).values()) reach += std::abs(value) * keys_.largest();
  const double limit = inner_type(context_.model.arithmetic, "scores").empty()
                           ? ordinary_range(DType::f32).largest
                           : format_of(DType::f16).largest;
  const bool may_overflow =
      !(reach * std::max(std::abs(context_.problem.attributes.real("scale")), 1.0) < limit);
  // The total's noise stays what it is among all the keys: each term keeps its lane of the witness,
  // and there is an addition.
  const KeyRange kept = {seen.first / 16 * 16,
                         std::max<int64_t>(seen.end, seen.first / 16 * 16 + 2)};
  return row_over(may_overflow || kept.end > length_ ? keys_.all_rows() : kept, query, witness);
}

AttentionRow AttentionHead::row_over(KeyRange keys, int64_t query, Witness witness) const {
  const int64_t first = (head_ * layout_.queries() + query) * layout_.keys() + keys.first;
  const bool sees_all =
      !context_.problem.has("mask") && layout_.seen(query, length_).size() == keys.size();
  const Noisy mask = attention_mask(
      context_, layout_, batch_,
      index_range(first, sees_all ? std::min<int64_t>(keys.size(), 1) : keys.size()));
  AttentionScores scores(context_, keys_.row_sums(query_at(query), keys, witness));
  Noisy logits = scores.values + mask;
  Noisy largest = maxima(logits, 1);
  Noisy powers = exp(logits - largest.without_noise());
  Noisy total = sums(powers, 1, context_.model);
  return {keys,
          std::move(scores),
          std::move(logits),
          std::move(largest),
          std::move(powers),
          std::move(total),
          keys.size() - std::ranges::count(mask.values(), -INFINITY)};
}

Noisy AttentionHead::output(int64_t query, const AttentionRow& row, Witness witness) const {
  if (row.sees_no_key()) return zeros_unless_spoilt(query, row);
  const Noisy weights = context_.operand(context_.intermediate(row.powers, "probabilities"));
  Noisy y = rounding_.of_means(
      values_.column_sums(weights, row.keys, witness) / context_.shared(row.total),
      values_.values(row.keys), row.powers, row.total, witness);
  if (value_totals_) y = unspecified_with(y, *value_totals_);
  // Kernels skip hidden keys or multiply them by zero, which differ where they are not finite.
  const bool is_in_doubt =
      std::ranges::any_of(y.values(), is_nan) &&
      (row.seen < length_ || std::ranges::any_of(row.logits.values(), is_minus_infinity));
  return is_in_doubt ? unspecified_where(y, is_nan, y) : y;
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
  if (!keys_.is_finite() || !values_.is_finite() ||
      std::ranges::any_of(query_at(query).values(), is_not_finite))
    return zeros.unspecified();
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
                             const AttentionRow row = head.visible_row(query, witness);
                             return is_lse ? head.logsumexp(row) : head.output(query, row, witness);
                           };
                         });
  reference.flop = attention_flop(context, *layout);
  return reference;
}

}  // namespace ulpgate
