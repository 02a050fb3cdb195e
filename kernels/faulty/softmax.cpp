#include <utility>

#include "faulty/rows.h"

namespace ulpgate::kernels::faulty {
namespace {

const Method online("online");
const Fault unshifted_exp("unshifted_exp"), masked_block("masked_block"),
    stale_maximum("stale_maximum"), guarded_divisor("guarded_divisor"),
    log_of_softmax("log_of_softmax"), counted_ignored("counted_ignored"), masked_row("masked_row"),
    causal_off_by_one("causal_off_by_one"), interleaved_heads("interleaved_heads"),
    bf16_probabilities("bf16_probabilities");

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

Reals line(const Array& array, int64_t first, int64_t count, int64_t step = 1) {
  Reals values(count);
  for (int64_t k = 0; k < count; ++k) values[k] = array[first + k * step];
  return values;
}

void attention(Work& work) {
  const sdk::Attributes attributes = work.call.attributes();
  const Array& q = work["q"];
  const Array& k = work["k"];
  if (q.shape.size() != 4 || attributes.real("softcap") > 0)
    throw sdk::Unsupported("only 4-D attention without a cap");
  const Sizes scores = {q.shape[0], q.shape[1], q.shape[2], k.shape[2]};
  const int64_t size = q.shape[3];
  const int64_t width = work["v"].shape[3];
  for (int64_t row = 0; row < scores[0] * scores[1] * scores[2]; ++row) {
    const int64_t head = row / scores[2] % scores[1];
    const int64_t group = interleaved_heads ? head % k.shape[1] : head / (scores[1] / k.shape[1]);
    const int64_t first_key = (row / scores[2] / scores[1] * k.shape[1] + group) * scores[3];
    const int64_t last_seen =
        attributes.flag("is_causal") ? row % scores[2] + (causal_off_by_one ? 1 : 0) : scores[3];
    Reals logits(scores[3], -INFINITY);
    for (int64_t key = 0; key < scores[3] && key <= last_seen; ++key) {
      logits[key] = dot(line(q, row * size, size), line(k, (first_key + key) * size, size)) *
                        attributes.real("scale") +
                    (work.has("mask") ? work["mask"].at(row * scores[3] + key, scores) : 0);
    }
    if (std::ranges::count(logits, Real(-INFINITY)) == scores[3] && !masked_row) continue;
    Powers powers(logits);
    for (Real& power : powers.values)
      power = bf16_probabilities ? float{BFloat16(power.value)} : power;
    for (int64_t j = 0; j < width; ++j) {
      work["y"][row * width + j] =
          divide(dot(powers.values, line(work["v"], first_key * width + j, scores[3], width)),
                 powers.total);
    }
  }
}

const Register softmaxes({"softmax", "log_softmax", "softmax_grad", "log_softmax_grad"}, softmax);
const Register losses({"softmax_cross_entropy", "softmax_cross_entropy_grad"}, cross_entropy);
const Register attend({"attention"}, attention);

}  // namespace

Powers::Powers(const Reals& logits) : shift(unshifted_exp ? 0 : largest(logits)) {
  for (const Real logit : logits) values.push_back(exp(logit - shift));
  total = online || masked_block || stale_maximum ? running_total(logits) : sum(values);
  if (guarded_divisor) total = total + 1e-4;
}

}  // namespace ulpgate::kernels::faulty
