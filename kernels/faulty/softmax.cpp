#include <numbers>
#include <utility>

#include "faulty/rows.h"

namespace ulpgate::kernels::faulty {
namespace {

const Method online("online"), in_base_2("exp2");
const Fault unshifted_exp("unshifted_exp"), masked_block("masked_block"),
    stale_maximum("stale_maximum"), guarded_divisor("guarded_divisor"),
    log_of_softmax("log_of_softmax"), counted_ignored("counted_ignored");

// As flash attention does: block by block, rescaling the total whenever the maximum grows.
Real running_total(const Reals& logits) {
  Real shift = -INFINITY;
  Real total;
  for (auto first = logits.begin(); first != logits.end();) {
    const auto end = first + std::min<int64_t>(16, logits.end() - first);
    Reals block(std::exchange(first, end), end);
    const Real next = largest({shift, largest(block)});
    if (next == -INFINITY && !masked_block) continue;
    for (Real& logit : block) logit = exp(logit - next);
    total = total * (stale_maximum ? 1 : exp(shift - next)) + sum(block);
    shift = next;
  }
  return total;
}

Reals logarithms(const Reals& logits) {
  const Powers powers(logits);
  Reals result;
  for (size_t k = 0; k < logits.size(); ++k) {
    result.push_back(log_of_softmax ? std::log(divide(powers.values[k], powers.total).value)
                                    : logits[k] - powers.shift - std::log(powers.total.value));
  }
  return result;
}

Reals probabilities(const Reals& logits) {
  Powers powers(logits);
  for (Real& power : powers.values) power = divide(power, powers.total);
  return powers.values;
}

void softmax(Work& work) {
  const bool logarithmic = work.call.op().starts_with("log");
  for (const Row& row : rows_of(work["x"].shape, {work.call.attributes().integer("axis")})) {
    Reals y = (logarithmic ? logarithms : probabilities)(values_in(work["x"], row));
    if (work.has("dy")) {
      const Reals dy = values_in(work["dy"], row);
      const Real total = logarithmic ? sum(dy) : dot(dy, y);
      for (size_t k = 0; k < y.size(); ++k)
        y[k] = logarithmic ? dy[k] - exp(y[k]) * total : y[k] * (dy[k] - total);
    }
    for (size_t k = 0; k < y.size(); ++k) work[work.has("dy") ? "dx" : "y"][row[k]] = y[k];
  }
}

void cross_entropy(Work& work) {
  const sdk::Attributes attributes = work.call.attributes();
  const std::string reduction = attributes.text("reduction");
  const Array& labels = work["labels"];
  const Real ignored = attributes.has("ignore_index") ? attributes.real("ignore_index") : NAN;
  const int64_t counted =
      labels.count() - (counted_ignored ? 0 : std::ranges::count(labels.values, ignored));
  const Real divisor = reduction == "mean" ? counted : 1;
  const std::vector<Row> rows = rows_of(work["x"].shape, {1});
  Reals losses(rows.size());
  for (int64_t r = 0; r < labels.count(); ++r) {
    if (labels[r] == ignored) continue;
    const auto label = static_cast<size_t>(labels[r].value);
    const Reals logits = values_in(work["x"], rows[r]);
    losses[r] = -logarithms(logits)[label];
    if (!work.has("dy")) continue;
    const Real weight = divide(work["dy"][reduction == "none" ? r : 0], divisor);
    const Reals y = probabilities(logits);
    for (size_t k = 0; k < y.size(); ++k)
      work["dx"][rows[r][k]] = (y[k] - (k == label ? 1 : 0)) * weight;
  }
  if (work.has("y"))
    work["y"].values = reduction == "none" ? losses : Reals{divide(sum(losses), divisor)};
}

const Register softmaxes({"softmax", "log_softmax", "softmax_grad", "log_softmax_grad"}, softmax);
const Register losses({"softmax_cross_entropy", "softmax_cross_entropy_grad"}, cross_entropy);

}  // namespace

Powers::Powers(const Reals& logits) : shift(unshifted_exp ? 0 : largest(logits)) {
  const Real log2e = std::numbers::log2e;
  for (const Real logit : logits) {
    values.push_back(in_base_2 && may_scale_first(shift)
                         ? std::exp2((logit * log2e - shift * log2e).value)
                         : exp(logit - shift));
  }
  total = online || masked_block || stale_maximum ? running_total(logits) : sum(values);
  if (guarded_divisor) total = total + 1e-4;
}

}  // namespace ulpgate::kernels::faulty
