#include "graph/end_result.h"

#include "graph/ensemble.h"

namespace ulpgate {
namespace {

// An end result within so many spreads of the f64 run is explained by rounding.
constexpr double explained_spreads = 4;

std::optional<int64_t> smallest_steady_batch(const Instance& instance, const Arithmetic& declared) {
  for (const std::optional<int64_t> batch : possible_batches(*instance.source)) {
    if (batch <= instance.batch) continue;
    Instance larger = instance;
    larger.batch = batch;
    if (Ensemble(larger, declared).can_meet(instance.settings->tolerance)) return batch;
  }
  return std::nullopt;
}

}  // namespace

Finding check_end_result(const Instance& instance, const Ending& ending, Explain explain,
                         Record& record) {
  using Kind = EndGap::Kind;
  const Ensemble ensemble(instance, record.arithmetic);
  for (const double loss : ensemble.exact().losses)
    record.reference_losses.push_back(as_printed(instance.dtype, loss));
  record.not_finite = ensemble.count_not_finite(ending);
  const Tolerance& tolerance = instance.settings->tolerance;
  const bool fixed = tolerance.kind != Tolerance::Kind::budget;
  if (const auto miss = fixed ? ensemble.miss(ending, tolerance) : std::nullopt) {
    return {Check::end_result, Verdict::unstable, miss->tensor,
            EndGap{Kind::outside_tolerance, miss->element, miss->size, miss->spread, tolerance,
                   explain != Explain::no
                       ? std::max(2 * miss->size, explained_spreads * ensemble.largest_spread())
                       : 0,
                   instance.batch.has_value(),
                   explain != Explain::no ? smallest_steady_batch(instance, record.arithmetic)
                                          : std::nullopt}};
  }
  if (fixed && !ensemble.can_meet(tolerance))
    return {Check::end_result, Verdict::pass, "",
            EndGap{.kind = Kind::met_by_luck, .spread = ensemble.largest_spread()}};
  const Ensemble::Gap gap = ensemble.widest_gap(ending);
  if (record.not_finite == 0 && gap.size > explained_spreads * tolerance.scale * gap.spread)
    return {Check::end_result, Verdict::pass, gap.tensor,
            EndGap{Kind::beyond_rounding, gap.element, gap.size, gap.spread}};
  return {Check::end_result};
}

}  // namespace ulpgate
