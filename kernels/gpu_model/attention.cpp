// Attention with its products on the unit and all else in f32. The softmax is of a whole row, and
// the probabilities are rounded to the operands' type before they are normalised.
#include <cmath>
#include <optional>

#include "common/visible_keys.h"
#include "gpu_model/ops.h"

namespace ulpgate::kernels::gpu_model {
namespace {

// Part of an array.
struct Matrix {
  Array& array;
  int64_t first;
  int64_t rows;
  int64_t columns;
  int64_t row_step = columns;
  int64_t column_step = 1;

  float& at(int64_t row, int64_t column) const {
    return array.values[first + row * row_step + column * column_step];
  }
  Matrix transposed() const { return {array, first, columns, rows, column_step, row_step}; }
  Lines lines() const { return array.lines(rows, columns, first, row_step, column_step); }
};

// A tensor as [batch, heads, sequence, size].
struct Heads {
  Heads(Array values, const sdk::Call& call, const char* count)
      : array(std::move(values)), layout(array.layout.with_rank(4)) {
    if (call.attributes().has(count))
      layout = array.layout.split(2, call.attributes().integer(count)).swapped(1, 2);
  }

  int64_t size(size_t axis) const { return layout.shape[axis]; }
  Matrix head(int64_t batch, int64_t number, int64_t rows) {
    return {array, batch * layout.strides[0] + number * layout.strides[1], rows, size(3),
            layout.strides[2]};
  }

  Array array;
  Layout layout;
};

// One head's values for each query and key.
struct Pairs {
  Pairs(int64_t queries, int64_t keys) : array(Sizes{queries, keys}) {}

  Matrix matrix() { return {array, 0, array.size(0), array.size(1)}; }
  float& at(int64_t query, int64_t key) { return array.values[query * array.size(1) + key]; }

  Array array;
};

class Attention {
 public:
  Attention(const sdk::Call& call, const Multiplier& multiplier)
      : call_(call),
        multiplier_(multiplier),
        q_({call, "q"}, call, "q_num_heads"),
        k_({call, "k"}, call, "kv_num_heads"),
        v_({call, "v"}, call, "kv_num_heads"),
        queries_(q_.size(2)),
        visible_(call, queries_, k_.size(2)),
        scale_(static_cast<float>(call.attributes().real("scale"))),
        cap_(static_cast<float>(call.attributes().real("softcap"))) {
    if (call.has_input("mask")) mask_.emplace(call, "mask");
  }

  void forward() {
    Heads y(Array(call_.output().shape()), call_, "q_num_heads");
    Array lse({q_.size(0), q_.size(1), queries_});
    for_each_head([&](const Head& head, Softmax& softmax) {
      const Matrix means = y.head(head.batch, head.number, queries_);
      Pairs powers = narrowed(softmax.powers);
      add_product(powers.matrix(), head.v, 1, means);
      for (int64_t query = 0; query < queries_; ++query) {
        for (int64_t i = 0; i < means.columns; ++i) means.at(query, i) /= softmax.totals[query];
        lse.values[head.first_row + query] =
            softmax.shifts[query] + std::log(softmax.totals[query]);
      }
    });
    y.array.store(call_, "y");
    if (call_.has_output("lse")) lse.store(call_, "lse");
  }

  void backward() {
    Heads dy({call_, "dy"}, call_, "q_num_heads");
    Heads dq(Array(q_.array.layout.shape), call_, "q_num_heads");
    Heads dk(Array(k_.array.layout.shape), call_, "kv_num_heads");
    Heads dv(Array(v_.array.layout.shape), call_, "kv_num_heads");
    for_each_head([&](const Head& head, Softmax& softmax) {
      const int64_t keys = head.k.rows;
      const Matrix own_dy = dy.head(head.batch, head.number, queries_);
      Pairs& p = softmax.powers;
      Pairs ds(queries_, keys);
      add_product(own_dy, head.v.transposed(), 1, ds.matrix());
      for (int64_t query = 0; query < queries_; ++query) {
        float delta = 0;
        for (int64_t key = 0; key < keys; ++key)
          delta += (p.at(query, key) /= softmax.totals[query]) * ds.at(query, key);
        for (int64_t key = 0; key < keys; ++key) {
          float& value = ds.at(query, key);
          value = p.at(query, key) * (value - delta) * softmax.slopes.at(query, key);
        }
      }
      p = narrowed(p);
      ds = narrowed(ds);
      add_product(ds.matrix(), head.k, scale_, dq.head(head.batch, head.number, queries_));
      add_product(ds.matrix().transposed(), head.q, scale_, dk.head(head.batch, head.group, keys));
      add_product(p.matrix().transposed(), own_dy, 1, dv.head(head.batch, head.group, keys));
    });
    dq.array.store(call_, "dq");
    dk.array.store(call_, "dk");
    dv.array.store(call_, "dv");
  }

 private:
  struct Head {
    int64_t batch;
    int64_t number;
    int64_t group;
    int64_t first_row;  // among all queries
    Matrix q;
    Matrix k;
    Matrix v;
  };

  struct Softmax {
    Pairs powers;
    Pairs slopes;  // of the cap
    std::vector<float> shifts = {};
    std::vector<float> totals = {};  // 1 for a query that sees no key
  };

  template <class Visit>
  void for_each_head(Visit visit) {
    for (int64_t batch = 0; batch < q_.size(0); ++batch) {
      int64_t keys = k_.size(2);
      if (call_.has_input("nonpad_kv_seqlen")) {
        const sdk::TensorView lengths = call_.input("nonpad_kv_seqlen");
        keys =
            std::clamp<int64_t>(std::llround(lengths.get(batch * lengths.strides()[0])), 0, keys);
      }
      for (int64_t number = 0; number < q_.size(1); ++number) {
        const int64_t group = number / (q_.size(1) / k_.size(1));
        const Head head = {batch,
                           number,
                           group,
                           (batch * q_.size(1) + number) * queries_,
                           q_.head(batch, number, queries_),
                           k_.head(batch, group, keys),
                           v_.head(batch, group, keys)};
        Softmax softmax = softmax_of(head);
        visit(head, softmax);
      }
    }
  }

  void add_product(const Matrix& a, const Matrix& b, float factor, const Matrix& y) const {
    multiply(multiplier_, a.lines(), b.transposed().lines(), a.columns,
             [&](int64_t row, int64_t column, float sum) { y.at(row, column) += sum * factor; });
  }

  Pairs narrowed(Pairs pairs) const {
    const sdk::TypeInfo& type = info_of(pairs.array.type = q_.array.type);
    for (float& value : pairs.array.values)
      value = static_cast<float>(decode(type, encode(type, value)));
    return pairs;
  }

  float mask_at(int64_t row, int64_t key) const {
    if (!mask_) return 0;
    const Sizes space = {q_.size(0), q_.size(1), queries_, visible_.under_mask};
    const float value = mask_->values[mask_->layout.offset(row * space[3] + key, space)];
    if (!info_of(mask_->type).is_integer()) return value;
    return value != 0 ? 0 : -INFINITY;
  }

  Softmax softmax_of(const Head& head) const {
    const int64_t keys = head.k.rows;
    Softmax softmax = {{queries_, keys}, {queries_, keys}};
    add_product(head.q, head.k.transposed(), scale_, softmax.powers.matrix());
    for (int64_t query = 0; query < queries_; ++query) {
      const auto row = std::span(softmax.powers.array.values).subspan(query * keys, keys);
      float shift = -INFINITY;
      for (int64_t key = 0; key < keys; ++key) {
        const float squashed = cap_ > 0 ? std::tanh(row[key] / cap_) : 0;
        softmax.slopes.at(query, key) = 1 - squashed * squashed;
        if (cap_ > 0) row[key] = cap_ * squashed;
        row[key] = visible_.sees(query, key, keys) ? row[key] + mask_at(head.first_row + query, key)
                                                   : -INFINITY;
        if (row[key] > shift || std::isnan(row[key])) shift = row[key];
      }
      float total = shift == -INFINITY ? 1 : 0;
      for (float& value : row) total += value = shift == -INFINITY ? 0 : std::exp(value - shift);
      softmax.shifts.push_back(shift);
      softmax.totals.push_back(total);
    }
    return softmax;
  }

  const sdk::Call& call_;
  const Multiplier& multiplier_;
  Heads q_;
  Heads k_;
  Heads v_;
  int64_t queries_;
  VisibleKeys visible_;
  float scale_;
  float cap_;
  std::optional<Array> mask_;
};

}  // namespace

void attention(const sdk::Call& call, const Multiplier& multiplier) {
  Attention heads(call, multiplier);
  call.has_input("dy") ? heads.backward() : heads.forward();
}

}  // namespace ulpgate::kernels::gpu_model
