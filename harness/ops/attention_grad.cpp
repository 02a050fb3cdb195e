// The gradient of attention, in the form that flash kernels use:
//
//   p = exp(s - lse)    dp = dy v'    delta = rowsum(dy * y)    ds = p (dp - delta)
//   dq = scale ds k     dk = scale ds' q                        dv = p' dy
//
// dq is computed a query at a time, and dk and dv a key at a time, from the lse and the delta of
// each query. So no more than one row or column of the scores is ever held.
#include <algorithm>
#include <mutex>

#include "noise/roundings.h"
#include "ops/attention_head.h"

namespace ulpgate {
namespace {

// The backward pass has five products where the forward one has two.
constexpr double flop_ratio = 2.5;

// What all the keys of a query share, for one query or several.
struct RowStatistics {
  Noisy lse;
  Noisy delta;
};

// `x`, with the noise of another way to compute it where that is the larger.
Noisy with_noise_of_either(const Noisy& x, const Noisy& other) {
  const auto deviation = [](const Noisy& one) { return one.expected().deviation.front(); };
  if (deviation(x) > deviation(other)) return unspecified_with(x, other);
  return unspecified_with(other, x).visit([&]<class Real>(Triples<Real> result) {
    if (finite(x.as<Real>().value[0] - result.value[0])) result.value = x.as<Real>().value;
    return Noisy(std::move(result));
  });
}

// Through the cap, whose slope is 1 - tanh².
Noisy uncapped(const Noisy& gradient, const AttentionScores& scores) {
  return scores.squashed ? gradient * (1 - squared(*scores.squashed)) : gradient;
}

// The deviation of each value, with the sign of that of `signs`.
std::vector<double> signed_deviations(const Noisy& x, const std::vector<double>& signs) {
  std::vector<double> deviations = x.expected().deviation;
  for (size_t i = 0; i < signs.size(); ++i) deviations[i] = std::copysign(deviations[i], signs[i]);
  return deviations;
}

// The cosine between each row and their mean. Rows of dy that point one way, as those of a plain
// sum's gradient do, meet the errors of y and of v's sums alike.
std::vector<double> alignments(const HeadMatrix& rows) {
  const size_t width = rows.width();
  std::vector<double> mean(width);
  const RowBlocks blocks = rows.values(rows.all_rows());
  blocks([&](size_t, std::span<const double> block) {
    add_down_columns(block, width, mean.data(), [](double value, size_t, size_t) { return value; });
  });
  const auto dot = [&](const double* a, const double* b) {
    return sum_over(width, [&](size_t i) { return a[i] * b[i]; });
  };
  std::vector<double> cosines(rows.all_rows().size());
  blocks([&](size_t first, std::span<const double> block) {
    for (size_t i = 0; i * width < block.size(); ++i) {
      const double* row = &block[i * width];
      const double cosine =
          dot(row, mean.data()) / std::sqrt(dot(row, row) * dot(mean.data(), mean.data()));
      cosines[first + i] = finite(cosine) ? cosine : 0;
    }
  });
  return cosines;
}

// `sums` are those of the columns of `terms` under the weights. The witness lets equal
// probabilities share their error.
Noisy with_shared_errors(const Context& context, Noisy sums, const RowBlocks& terms,
                         const Noisy& weights, const Noisy& probabilities, Witness witness) {
  if (witness == Witness::no) return sums;
  FloatFormat format = ProbabilityRounding(context).format();
  if (const std::string type = inner_type(context.model.arithmetic, "dscores"); !type.empty())
    format.digits = std::min(format.digits, narrow_format(type).digits);
  const WeightErrors errors(signed_deviations(weights, weights.values()), probabilities.values(),
                            format);
  const std::vector<double> zeros(sums.size());
  return with_more_noise(std::move(sums), errors.shared_variances(terms, zeros));
}

Noisy sums_over_pairs(const Context& context, const HeadMatrix& terms, const Noisy& weights,
                      const Noisy& probabilities, Witness witness) {
  return with_shared_errors(context,
                            terms.column_sums(context.operand(weights), terms.all_rows(), witness),
                            terms.values(terms.all_rows()), weights, probabilities, witness);
}

// From the sums of these terms and weights.
Noisy scaled_gradient(const Context& context, const Noisy& sums, const HeadMatrix& terms,
                      const Noisy& weights, double scale) {
  const Noisy result =
      with_rounded_parts(context, scale * sums, terms.values(terms.all_rows()), weights, scale);
  return unspecified_where(result, is_not_finite, result);
}

// The rows of one head of q.
class QueryGradients {
 public:
  QueryGradients(const Context& context, const AttentionLayout& layout, int64_t batch, int64_t head)
      : context_(context),
        layout_(layout),
        rounding_(context),
        batch_(batch),
        head_(head),
        forward_(context, layout, batch, head) {}

  RowStatistics statistics(int64_t query, bool with_delta) const {
    const AttentionRow row = forward_.row(query, Witness::no);
    if (!with_delta) return {lse_of(row), zero()};
    return statistics(query, row, dp_of(query, Witness::no), Witness::yes);
  }

  // The errors of lse and delta are the same in every term, so they are added to the sum.
  Noisy dq(int64_t query, Witness witness) const {
    const AttentionRow row = forward_.row(query, witness);
    const Noisy dp = dp_of(query, witness);
    const auto [lse, delta] = statistics(query, row, dp, witness);
    const Noisy p = rounding_.applied(exp(row.logits - lse.without_noise()));
    const Noisy ds = context_.intermediate(
        uncapped(p * within_range(dp - delta.without_noise()), row.scores), "dscores");
    const HeadMatrix& keys = forward_.keys();
    const Noisy sum = sums_over_pairs(context_, keys, ds, p, witness);
    const Noisy mean_key = keys.column_sums(uncapped(p, row.scores), row.keys, Witness::no);
    Noisy of_delta = error_of(delta);
    if (witness == Witness::yes) of_delta = (1 + std::abs(alignment_of(query))) * of_delta;
    return scaled_gradient(context_,
                           sum * (1 - error_of(lse)) - of_delta * mean_key.without_noise(), keys,
                           ds, context_.problem.attributes.real("scale"));
  }

 private:
  Noisy zero() const { return Noisy::zeros(context_.model.accumulator, 1); }
  Noisy dy_of(int64_t query) const {
    return context_.load("dy", layout_.y.row(batch_, head_, query));
  }
  Noisy error_of(const Noisy& x) const { return context_.shared(x) - x.without_noise(); }

  Noisy dp_of(int64_t query, Witness witness) const {
    const HeadMatrix& values = forward_.values();
    return context_.intermediate(
        within_range(values.row_sums(dy_of(query), values.all_rows(), witness)), "dprobabilities");
  }

  double alignment_of(int64_t query) const {
    if (alignments_.empty()) {
      alignments_ =
          alignments({context_, "dy", layout_.y.row_starts(batch_, head_, 1, layout_.queries()),
                      layout_.y.shape[3]});
    }
    return alignments_[query];
  }

  // Any number serves a row that sees no key, whose probabilities are all 0. But masking a score
  // that is not finite may make all of them NaN.
  Noisy lse_of(const AttentionRow& row) const {
    if (!row.sees_no_key()) return forward_.logsumexp(row);
    const Expected scores = within_range(row.scores.values).expected();
    const bool spoilt = std::ranges::any_of(scores.value, is_not_finite) ||
                        std::ranges::any_of(scores.error_bound, is_not_finite);
    return spoilt ? zero().constant(NAN) : zero();
  }

  RowStatistics statistics(int64_t query, const AttentionRow& row, const Noisy& dp,
                           Witness witness) const {
    const Noisy lse = lse_of(row);
    Noisy y = forward_.output(query, row, witness);
    const Noisy marked = context_.intermediate(y, "y");
    const std::optional<FloatFormat> format = kernel_format(context_);
    const std::string declared = inner_type(context_.model.arithmetic, "y");
    const bool by_default =
        format && (declared.empty() || narrow_format(declared).digits > format->digits);
    y = by_default ? maybe_rounded(marked, *format, true) : marked;
    // Kernels that keep no y take rowsum(p * dp).
    const Noisy p = rounding_.applied(exp(row.logits - lse.without_noise()));
    const Noisy sum = weighted_sums(dp, context_.operand(p), 1, context_.model, witness);
    const Noisy from_p = with_shared_errors(context_, sum, one_column(dp.values()), p, p, witness) *
                         (1 - lse.error());
    // Its value cancels dp exactly where a query sees one key, so that the gradient there is 0.
    return {lse, with_noise_of_either(from_p, sums(dy_of(query) * y, 1, context_.model))};
  }

  const Context& context_;
  const AttentionLayout& layout_;
  ProbabilityRounding rounding_;
  int64_t batch_;
  int64_t head_;
  AttentionHead forward_;
  mutable std::vector<double> alignments_;  // of the rows of dy, once they are needed
};

// The statistics of all the queries that use each head of k, computed when they are first needed.
class SavedStatistics {
 public:
  SavedStatistics(const Context& context, const AttentionLayout& layout, bool with_delta)
      : context_(context),
        layout_(layout),
        with_delta_(with_delta),
        groups_(layout.batches() * layout.k.shape[1]) {}

  const RowStatistics& of(int64_t batch, int64_t group) {
    Entry& entry = groups_[batch * layout_.k.shape[1] + group];
    std::call_once(entry.once, [&] { entry.statistics = compute(batch, group); });
    return *entry.statistics;
  }

 private:
  struct Entry {
    std::once_flag once;
    std::optional<RowStatistics> statistics;
  };

  RowStatistics compute(int64_t batch, int64_t group) const {
    const Noisy zeros =
        Noisy::zeros(context_.model.accumulator, layout_.group_size() * layout_.queries());
    RowStatistics all = {zeros, zeros};
    for (int64_t member = 0, i = 0; member < layout_.group_size(); ++member) {
      const QueryGradients head(context_, layout_, batch, group * layout_.group_size() + member);
      for (int64_t query = 0; query < layout_.queries(); ++query, ++i) {
        const RowStatistics one = head.statistics(query, with_delta_);
        all.lse.assign(i, context_.shared(one.lse));
        all.delta.assign(i, context_.shared(one.delta));
      }
    }
    return all;
  }

  const Context& context_;
  const AttentionLayout& layout_;
  bool with_delta_;
  std::vector<Entry> groups_;
};

// The rows of dk or dv in one head of k, each summed over all the queries that use that head.
class KeyGradients {
 public:
  KeyGradients(const Context& context, const AttentionLayout& layout, int64_t batch, int64_t group,
               const RowStatistics& statistics, bool of_keys)
      : context_(context),
        layout_(layout),
        statistics_(statistics),
        batch_(batch),
        group_(group),
        of_keys_(of_keys),
        count_(layout.group_size() * layout.queries()),
        queries_(matrix_of("q", layout.q)),
        dy_(matrix_of("dy", layout.y)) {}

  Noisy operator()(int64_t key, Witness witness) const {
    const size_t size = (of_keys_ ? layout_.k : layout_.v).shape[3];
    if (key >= layout_.length(context_.inputs, batch_))
      return Noisy::zeros(context_.model.accumulator, size);
    const AttentionScores scores(
        context_, queries_.row_sums(context_.load("k", layout_.k.row(batch_, group_, key)),
                                    queries_.all_rows(), witness));
    const Indices column =
        index_range(group_ * count_ * layout_.keys() + key, count_, layout_.keys());
    const Noisy logits = scores.values + attention_mask(context_, layout_, batch_, column);
    const Noisy p = ProbabilityRounding(context_).applied(exp(logits - statistics_.lse));
    if (!of_keys_)
      return scaled_gradient(context_, sums_over_pairs(context_, dy_, p, p, witness), dy_, p, 1);
    const Noisy value = context_.load("v", layout_.v.row(batch_, group_, key));
    const Noisy dp = context_.intermediate(
        within_range(dy_.row_sums(value, dy_.all_rows(), witness)), "dprobabilities");
    const Noisy difference = within_range(dp - statistics_.delta);
    const Noisy ds = context_.intermediate(uncapped(p * difference, scores), "dscores");
    Noisy sum = sums_over_pairs(context_, queries_, ds, p, witness);
    if (witness == Witness::yes)
      sum = with_more_noise(sum, shared_by_queries(uncapped(p, scores), difference));
    return scaled_gradient(context_, sum, queries_, ds, context_.problem.attributes.real("scale"));
  }

 private:
  HeadMatrix matrix_of(const std::string& input, const Heads& heads) const {
    const int64_t members = layout_.group_size();
    return {context_, input, heads.row_starts(batch_, group_ * members, members, layout_.queries()),
            heads.shape[3]};
  }

  std::vector<double> shared_by_queries(const Noisy& p, const Noisy& difference) const {
    std::vector<double> deviations = (p.without_noise() * difference.error()).expected().deviation;
    std::ranges::transform(deviations, alignments(dy_), deviations.begin(), std::multiplies());
    return WeightErrors(deviations)
        .shared_variances(queries_.values(queries_.all_rows()),
                          std::vector<double>(layout_.k.shape[3]));
  }

  const Context& context_;
  const AttentionLayout& layout_;
  const RowStatistics& statistics_;
  int64_t batch_;
  int64_t group_;
  bool of_keys_;
  int64_t count_;  // of queries
  HeadMatrix queries_;
  HeadMatrix dy_;
};

}  // namespace

Reference attention_gradient_reference(const Context& context, const std::string& output) {
  if (element_count(context.problem.outputs.at(output).shape) == 0) return {};
  const auto layout = std::make_shared<const AttentionLayout>(context.problem);
  const bool of_keys = output == "dk";
  const auto saved = std::make_shared<SavedStatistics>(context, *layout, of_keys);
  const OpenHead by_query = [&context, layout](int64_t batch, int64_t head) -> RowOfHead {
    return std::bind_front(&QueryGradients::dq, QueryGradients(context, *layout, batch, head));
  };
  const OpenHead by_key = [&context, layout, saved, of_keys](int64_t batch,
                                                             int64_t group) -> RowOfHead {
    return KeyGradients(context, *layout, batch, group, saved->of(batch, group), of_keys);
  };
  Reference reference = output == "dq"
                            ? reference_by_heads(context, layout->q, by_query)
                            : reference_by_heads(context, of_keys ? layout->k : layout->v, by_key);
  // All the keys of a query share the errors of its statistics.
  reference.independent_errors =
      std::min(reference.independent_errors,
               std::max<int64_t>(layout->batches() * layout->heads() * layout->queries(), 1));
  // The statistics of one head of k take a forward pass over its queries.
  if (output != "dq")
    reference.share_before_a_tile = 1 / static_cast<double>(layout->batches() * layout->k.shape[1]);
  reference.flop = flop_ratio * attention_flop(context, *layout);
  return reference;
}

}  // namespace ulpgate
