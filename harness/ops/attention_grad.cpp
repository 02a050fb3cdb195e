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
  const bool swaps = deviation(other) > deviation(x);
  return unspecified_with(swaps ? other : x, swaps ? x : other);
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

// The cosine between each of `count` rows and their mean. Rows of dy that point one way, as those
// of a plain sum's gradient do, meet the errors of y and of v's sums alike.
std::vector<double> alignments(const Noisy& rows, size_t count) {
  const std::vector<double> values = rows.values();
  std::vector<double> mean(values.size() / std::max<size_t>(count, 1));
  for (size_t i = 0; i < values.size(); ++i) mean[i % mean.size()] += values[i];
  const auto dot = [&](const double* a, const double* b) {
    return sum_over(mean.size(), [&](size_t i) { return a[i] * b[i]; });
  };
  std::vector<double> cosines(count);
  for (size_t i = 0; i < count; ++i) {
    const double* row = values.data() + i * mean.size();
    const double cosine =
        dot(row, mean.data()) / std::sqrt(dot(row, row) * dot(mean.data(), mean.data()));
    cosines[i] = finite(cosine) ? cosine : 0;
  }
  return cosines;
}

// The weighted sums of `runs` runs. The witness lets equal probabilities share their error.
Noisy sums_over_pairs(const Context& context, const Noisy& terms, size_t runs, const Noisy& weights,
                      const Noisy& probabilities, Witness witness) {
  Noisy result = weighted_sums(terms, context.operand(weights), runs, context.model, witness);
  if (witness == Witness::no) return result;
  FloatFormat format = ProbabilityRounding(context).format();
  if (const std::string type = inner_type(context.model.arithmetic, "dscores"); !type.empty())
    format.digits = std::min(format.digits, narrow_format(type).digits);
  const WeightErrors errors(signed_deviations(weights, weights.values()), probabilities.values(),
                            format);
  return with_more_noise(result, errors.shared_variances(terms, std::vector<double>(runs)));
}

// From the sums of these terms and weights.
Noisy scaled_gradient(const Context& context, const Noisy& sums, const Noisy& terms,
                      const Noisy& weights, double scale) {
  const Noisy result = with_rounded_parts(context, scale * sums, terms, weights, scale);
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
        forward_(context, layout, batch, head),
        keys_(forward_.load("k", true)),
        values_(forward_.load("v", false)) {}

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
    const size_t size = layout_.k.shape[3];
    const Noisy sum = sums_over_pairs(context_, keys_, size, ds, p, witness);
    const Noisy mean_key =
        weighted_sums(keys_, uncapped(p, row.scores), size, context_.model, Witness::no);
    Noisy of_delta = error_of(delta);
    if (witness == Witness::yes) of_delta = (1 + std::abs(alignment_of(query))) * of_delta;
    return scaled_gradient(context_,
                           sum * (1 - error_of(lse)) - of_delta * mean_key.without_noise(), keys_,
                           ds, context_.problem.attributes.real("scale"));
  }

 private:
  Noisy zero() const { return Noisy::zeros(context_.model.accumulator, 1); }
  Noisy dy_of(int64_t query) const {
    return context_.load("dy", layout_.y.row(batch_, head_, query));
  }
  Noisy error_of(const Noisy& x) const { return context_.shared(x) - x.without_noise(); }

  Noisy dp_of(int64_t query, Witness witness) const {
    return context_.intermediate(
        within_range(
            weighted_sums(values_, dy_of(query), forward_.length(), context_.model, witness)),
        "dprobabilities");
  }

  double alignment_of(int64_t query) const {
    const Noisy dy =
        context_.load("dy", layout_.y.matrix(batch_, head_, 1, layout_.queries(), false));
    return alignments(dy, layout_.queries())[query];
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
    const Noisy from_p = sums_over_pairs(context_, dp, 1, p, p, witness) * (1 - lse.error());
    return {lse, with_noise_of_either(sums(dy_of(query) * y, 1, context_.model), from_p)};
  }

  const Context& context_;
  const AttentionLayout& layout_;
  ProbabilityRounding rounding_;
  int64_t batch_;
  int64_t head_;
  AttentionHead forward_;
  Noisy keys_;  // transposed
  Noisy values_;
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
        queries_(load("q", false)),
        dy_(load("dy", false)),
        terms_(load(of_keys ? "q" : "dy", true)) {}

  Noisy operator()(int64_t key, Witness witness) const {
    const size_t size = (of_keys_ ? layout_.k : layout_.v).shape[3];
    if (key >= layout_.length(context_.inputs, batch_))
      return Noisy::zeros(context_.model.accumulator, size);
    const AttentionScores scores(context_, queries_, count_,
                                 context_.load("k", layout_.k.row(batch_, group_, key)), witness);
    const Indices column =
        index_range(group_ * count_ * layout_.keys() + key, count_, layout_.keys());
    const Noisy logits = scores.values + attention_mask(context_, layout_, batch_, column);
    const Noisy p = ProbabilityRounding(context_).applied(exp(logits - statistics_.lse));
    if (!of_keys_)
      return scaled_gradient(context_, sums_over_pairs(context_, terms_, size, p, p, witness),
                             terms_, p, 1);
    const Noisy value = context_.load("v", layout_.v.row(batch_, group_, key));
    const Noisy dp = context_.intermediate(
        within_range(weighted_sums(dy_, value, count_, context_.model, witness)), "dprobabilities");
    const Noisy difference = within_range(dp - statistics_.delta);
    const Noisy ds = context_.intermediate(uncapped(p * difference, scores), "dscores");
    Noisy sum = sums_over_pairs(context_, terms_, size, ds, p, witness);
    if (witness == Witness::yes)
      sum = with_more_noise(sum, shared_by_queries(uncapped(p, scores), difference));
    return scaled_gradient(context_, sum, terms_, ds, context_.problem.attributes.real("scale"));
  }

 private:
  Noisy load(const std::string& input, bool transposed) const {
    const Heads& heads = input == "q" ? layout_.q : layout_.y;
    return context_.load(input, heads.matrix(batch_, group_ * layout_.group_size(),
                                             layout_.group_size(), layout_.queries(), transposed));
  }

  std::vector<double> shared_by_queries(const Noisy& p, const Noisy& difference) const {
    std::vector<double> deviations = (p.without_noise() * difference.error()).expected().deviation;
    std::ranges::transform(deviations, alignments(dy_, count_), deviations.begin(),
                           std::multiplies());
    return WeightErrors(deviations)
        .shared_variances(terms_, std::vector<double>(layout_.k.shape[3]));
  }

  const Context& context_;
  const AttentionLayout& layout_;
  const RowStatistics& statistics_;
  int64_t batch_;
  int64_t group_;
  bool of_keys_;
  int64_t count_;  // of queries
  Noisy queries_;
  Noisy dy_;
  Noisy terms_;  // q or dy, transposed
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
  reference.flop = flop_ratio * attention_flop(context, *layout);
  return reference;
}

}  // namespace ulpgate
