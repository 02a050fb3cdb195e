// Attention and its gradient. By default nothing is rounded to 16 bits but the outputs.
#include <numbers>

#include "common/visible_keys.h"
#include "faulty/rows.h"

namespace ulpgate::kernels::faulty {
namespace {

// Both round the probabilities of a 16-bit problem: before they are normalised, and after.
const Method flash("flash"), onnx("onnx");

const Fault masked_row("masked_row"), causal_off_by_one("causal_off_by_one"),
    other_alignment("other_alignment"), window_off_by_one("window_off_by_one"),
    ignored_lengths("ignored_lengths"), dropped_last_key("dropped_last_key"),
    interleaved_heads("interleaved_heads"), wrong_scale("wrong_scale"),
    lse_in_base_2("lse_in_base_2"), unsummed_groups("unsummed_groups"),
    dropped_delta("dropped_delta"), decode_variant("decode_variant");
const Fault bf16_scores("bf16_scores"), bf16_probabilities("bf16_probabilities"),
    bf16_dscores("bf16_dscores");

constexpr size_t keys_per_block = 16;

using Matrix = std::vector<Reals>;

Real in_bf16_if(const Fault& fault, Real value) {
  return fault ? float{BFloat16(value.value)} : value;
}

Matrix transposed(const Matrix& rows, size_t width) {
  Matrix columns(width);
  for (const Reals& row : rows) {
    for (size_t j = 0; j < width; ++j) columns[j].push_back(row[j]);
  }
  return columns;
}

Reals times(const Matrix& rows, const Reals& vector) {
  Reals products;
  for (const Reals& row : rows) products.push_back(dot(vector, row));
  return products;
}

// exp(x - shift), with one fused multiply-add.
Real fused_power(Real x, Real shift) {
  if (!may_scale_first(shift)) return exp(x - shift);
  const Real log2e = std::numbers::log2e;
  return std::exp2(Real(std::fma(x.value, log2e.value, -(shift * log2e).value)).value);
}

// A tensor as [batch, heads, sequence, size].
class HeadRows {
 public:
  HeadRows(Work& work, const std::string& name, const char* count)
      : array_(work[name]), layout_(array_.layout.with_rank(4)) {
    if (work.call.attributes().has(count))
      layout_ = array_.layout.split(2, work.call.attributes().integer(count)).swapped(1, 2);
  }

  int64_t size(size_t axis) const { return layout_.shape[axis]; }

  // The first `count` rows of a head.
  Matrix rows(int64_t batch, int64_t head, int64_t count) const {
    Matrix matrix;
    for (int64_t position = 0; position < count; ++position) {
      const auto first = start(batch, head, position);
      matrix.emplace_back(first, first + size(3));
    }
    return matrix;
  }

  void set(int64_t batch, int64_t head, int64_t position, const Reals& row) const {
    std::ranges::copy(row, start(batch, head, position));
  }

 private:
  Reals::iterator start(int64_t batch, int64_t head, int64_t position) const {
    const Sizes& steps = layout_.strides;
    const int64_t offset = batch * steps[0] + head * steps[1] + position * steps[2];
    return array_.values.begin() + (size(3) == 0 ? 0 : offset);
  }

  Array& array_;
  Layout layout_;
};

struct Scores {
  Reals logits;
  Reals slopes;  // of the cap
};

struct Attended {
  Reals y;
  Real lse = -INFINITY;
  Reals probabilities = {};  // as the gradient has them
};

// One head of k and v, and the heads of q that use it.
class HeadGroup {
 public:
  HeadGroup(Work& work, int64_t batch, int64_t group)
      : work_(work),
        q_(work, "q", "q_num_heads"),
        k_(work, "k", "kv_num_heads"),
        v_(work, "v", "kv_num_heads"),
        batch_(batch),
        group_(group),
        visible_(work.call, q_.size(2), k_.size(2)),
        scale_(work.call.attributes().real("scale")),
        cap_(work.call.attributes().real("softcap")),
        type_(work.call.input("q").type()),
        length_(
            work.has("nonpad_kv_seqlen") && !ignored_lengths
                ? std::min<int64_t>(std::llround(work["nonpad_kv_seqlen"][batch].value), k_.size(2))
                : k_.size(2)),
        keys_(k_.rows(batch, group, length_)),
        values_(v_.rows(batch, group, length_)),
        value_columns_(transposed(values_, v_.size(3))) {
    if (causal_off_by_one && visible_.right == 0) ++visible_.right;
    if (window_off_by_one && visible_.left >= 0) ++visible_.left;
    if (other_alignment) visible_.bottom_right = !visible_.bottom_right;
    if (dropped_last_key && length_ > 1) last_seen_ = length_ - 2;
    // As if the head size were one more.
    if (wrong_scale) scale_ = scale_ * std::sqrt(1 - 1 / static_cast<double>(q_.size(3) + 1));
  }

  void forward() const {
    const HeadRows y(work_, "y", "q_num_heads");
    for (const int64_t head : heads()) {
      const Matrix queries = q_.rows(batch_, head, q_.size(2));
      for (int64_t query = 0; query < q_.size(2); ++query) {
        const Attended row = attend(scores_of(head, query, queries[query]).logits);
        y.set(batch_, head, query, row.y);
        if (work_.has("lse"))
          work_["lse"][row_of(head, query)] = row.lse * (lse_in_base_2 ? std::numbers::log2e : 1);
      }
    }
  }

  void backward() const {
    const HeadRows dy(work_, "dy", "q_num_heads");
    const HeadRows dq(work_, "dq", "q_num_heads");
    const Matrix key_columns = transposed(keys_, k_.size(3));
    // A row of each for every query of the group.
    Matrix all_q;
    Matrix all_dy;
    Matrix all_p;
    Matrix all_ds;
    for (const int64_t head : heads()) {
      if (unsummed_groups) all_q = all_dy = all_p = all_ds = {};
      const Matrix queries = q_.rows(batch_, head, q_.size(2));
      const Matrix gradients = dy.rows(batch_, head, q_.size(2));
      for (int64_t query = 0; query < q_.size(2); ++query) {
        const Scores scores = scores_of(head, query, queries[query]);
        const Attended row = attend(scores.logits);
        all_q.push_back(queries[query]);
        all_dy.push_back(gradients[query]);
        all_p.push_back(flash ? narrowed(row.probabilities) : row.probabilities);
        all_ds.push_back(dscores(scores, row, gradients[query]));
        dq.set(batch_, head, query, scaled(times(key_columns, all_ds.back())));
      }
    }
    const HeadRows dk(work_, "dk", "kv_num_heads");
    const HeadRows dv(work_, "dv", "kv_num_heads");
    all_q = transposed(all_q, q_.size(3));
    all_dy = transposed(all_dy, v_.size(3));
    all_p = transposed(all_p, length_);
    all_ds = transposed(all_ds, length_);
    for (int64_t key = 0; key < length_; ++key) {
      dk.set(batch_, group_, key, scaled(times(all_q, all_ds[key])));
      dv.set(batch_, group_, key, times(all_dy, all_p[key]));
    }
  }

 private:
  Sizes heads() const {
    Sizes numbers;
    const int64_t members = q_.size(1) / k_.size(1);
    for (int64_t i = 0; i < members; ++i)
      numbers.push_back(interleaved_heads ? i * k_.size(1) + group_ : group_ * members + i);
    return numbers;
  }

  int64_t row_of(int64_t head, int64_t query) const {
    return (batch_ * q_.size(1) + head) * q_.size(2) + query;
  }

  Reals scaled(Reals values) const {
    for (Real& value : values) value = value * scale_;
    return values;
  }

  // As a matrix unit takes them.
  Reals narrowed(Reals values) const {
    for (Real& value : values) {
      if (type_ == sdk::Type::f16) value = float{Float16(value.value)};
      if (type_ == sdk::Type::bf16) value = float{BFloat16(value.value)};
    }
    return values;
  }

  Scores scores_of(int64_t head, int64_t query, const Reals& q) const {
    const Sizes masked = {q_.size(0), q_.size(1), q_.size(2), visible_.under_mask};
    const Array* mask = work_.has("mask") ? &work_["mask"] : nullptr;
    Scores scores = {Reals(length_, -INFINITY), Reals(length_, 1)};
    for (int64_t key = 0; key < length_; ++key) {
      if (!visible_.sees(query, key, length_) || key > last_seen_) continue;
      Real score = dot(q, keys_[key]) * scale_;
      if (cap_ > 0) {
        const Real squashed = std::tanh((score / cap_).value);
        score = cap_ * squashed;
        scores.slopes[key] = 1 - squashed * squashed;
      }
      scores.logits[key] =
          in_bf16_if(bf16_scores, score) +
          (mask != nullptr ? mask->at(row_of(head, query) * masked[3] + key, masked) : 0);
    }
    return scores;
  }

  Attended attend(const Reals& logits) const {
    if (std::ranges::count(logits, Real(-INFINITY)) == length_ && !masked_row)
      return {Reals(v_.size(3)), -INFINITY, Reals(length_)};
    if (flash || (decode_variant && q_.size(2) == 1)) return attend_by_blocks(logits);
    Powers powers(logits);
    Attended row = {{}, powers.shift + std::log(powers.total.value)};
    for (Real& power : powers.values) {
      row.probabilities.push_back(in_bf16_if(bf16_probabilities, divide(power, powers.total)));
      power = in_bf16_if(bf16_probabilities, power);
    }
    if (onnx) row.probabilities = narrowed(row.probabilities);
    row.y = times(value_columns_, onnx ? row.probabilities : powers.values);
    for (Real& value : row.y) value = onnx ? value : divide(value, powers.total);
    return row;
  }

  // The online softmax: what has been summed is rescaled whenever the maximum grows.
  Attended attend_by_blocks(const Reals& logits) const {
    Attended row = {Reals(v_.size(3))};
    Real shift = -INFINITY;
    Real total;
    for (size_t first = 0; first < logits.size(); first += keys_per_block) {
      const auto block_of = [&](const Reals& all) {
        return Reals(all.begin() + first,
                     all.begin() + std::min(first + keys_per_block, all.size()));
      };
      Reals powers = block_of(logits);
      const Real next = largest({shift, largest(powers)});
      if (next == -INFINITY) continue;
      for (Real& power : powers) power = fused_power(power, next);
      const Real shrink = exp(shift - next);
      shift = next;
      total = total * shrink + sum(powers);
      powers = narrowed(powers);
      for (size_t j = 0; j < row.y.size(); ++j)
        row.y[j] = row.y[j] * shrink + dot(powers, block_of(value_columns_[j]));
    }
    for (Real& value : row.y) value = divide(value, total);
    row.lse = shift + std::log(total.value);
    for (const Real logit : logits) row.probabilities.push_back(fused_power(logit, row.lse));
    return row;
  }

  Reals dscores(const Scores& scores, const Attended& row, const Reals& dy) const {
    Reals ds = times(values_, dy);
    const Real delta = dropped_delta ? 0
                       : flash       ? dot(dy, narrowed(row.y))
                                     : dot(row.probabilities, ds);
    for (int64_t key = 0; key < length_; ++key) {
      ds[key] =
          in_bf16_if(bf16_dscores, row.probabilities[key] * (ds[key] - delta) * scores.slopes[key]);
    }
    return ds;
  }

  Work& work_;
  HeadRows q_;
  HeadRows k_;
  HeadRows v_;
  int64_t batch_;
  int64_t group_;
  VisibleKeys visible_;
  Real scale_;
  Real cap_;
  sdk::Type type_;
  int64_t length_;
  int64_t last_seen_ = INT64_MAX;
  Matrix keys_;
  Matrix values_;
  Matrix value_columns_;
};

void attention(Work& work) {
  const HeadRows k(work, "k", "kv_num_heads");
  for (int64_t batch = 0; batch < k.size(0); ++batch) {
    for (int64_t head = 0; head < k.size(1); ++head) {
      const HeadGroup group(work, batch, head);
      work.has("dy") ? group.backward() : group.forward();
    }
  }
}

const Register registered({"attention", "attention_grad"}, attention);

}  // namespace
}  // namespace ulpgate::kernels::faulty
