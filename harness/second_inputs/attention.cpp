// Second inputs of attention and its gradient.
//
// A score cannot be set, only q and k. So each key gets a pattern of signs, and a query that is to
// put its weight on a key gets the same pattern: their score is then large, and the others are
// near zero. One pattern is shared by a head's block edges and by the ends of its last few queries,
// so that a decode step weighs them all at once. The other queries take turns to aim at their own
// first and last keys, and at the hidden keys just outside, which are bait for an off-by-one.
#include <algorithm>

#include "ops/attention_layout.h"
#include "second_inputs/families.h"
#include "second_inputs/spike_places.h"

namespace ulpgate {
namespace {

constexpr int64_t queries_that_share = 4;
constexpr int64_t shared_pattern = -1;
// Of the keys that no query aims at, so that their scores stay small in a small head too.
constexpr double background_strength = 0.25;
// Masks of -1e4 and of the lowest float hide a key as -inf does.
constexpr double hiding_mask = -1e3;

// One row of q or k.
struct Vector {
  int64_t pattern;
  double strength;
};

// By the top bit of SplitMix64's finaliser.
double sign_in(int64_t pattern, int64_t place) {
  uint64_t bits = (static_cast<uint64_t>(pattern) << 20) + static_cast<uint64_t>(place) + 1;
  bits *= 0x9e3779b97f4a7c15;
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
  return bits >> 63 != 0 ? -1 : 1;
}

// Elements vary a little in size, so that they use all their bits.
constexpr Interval sizes = {0.875, 1};

// The product of the largest elements of q and k at which aligned rows have this score.
double product_for(double score, const Problem& problem, const AttentionLayout& layout) {
  const double typical = sizes.at(0.5) * sizes.at(0.5) * static_cast<double>(layout.q.shape[3]);
  return score / (typical * std::abs(problem.attributes.real("scale")));
}

// Two factors of a product, as near each other as their limits allow. They may fall short of it.
std::pair<double, double> factors_of(double product, double q_limit, double k_limit) {
  const double of_q = std::min(std::max(std::sqrt(product), product / k_limit), q_limit);
  return {of_q, std::min(product / of_q, k_limit)};
}

double sign_of_scale(const Problem& problem) {
  return problem.attributes.real("scale") < 0 ? -1 : 1;
}

// Each query's keys, from the first to the last that its mask leaves too.
class VisibleKeys {
 public:
  VisibleKeys(const Tensors& inputs, const AttentionLayout& layout)
      : inputs_(inputs), layout_(layout) {
    if (inputs.contains("mask"))
      strides_ = broadcast_strides(inputs.at("mask").shape(), layout.masked_scores());
  }

  KeyRange of(int64_t batch, int64_t head, int64_t query) {
    const KeyRange seen = layout_.seen(query, layout_.length(inputs_, batch));
    if (strides_.empty()) return seen;
    const int64_t row = batch * strides_[0] + head * strides_[1] + query * strides_[2];
    if (!open_.contains(row)) open_[row] = left_by_mask(row);
    return {std::max(seen.first, open_[row].first), std::min(seen.end, open_[row].end)};
  }

 private:
  KeyRange left_by_mask(int64_t row) const {
    const Tensor& mask = inputs_.at("mask");
    const auto hides = [&](int64_t key) { return mask.at(row + key * strides_[3]) < hiding_mask; };
    KeyRange open = {0, layout_.masked_scores()[3]};
    while (open.first < open.end && hides(open.end - 1)) --open.end;
    while (open.first < open.end && hides(open.first)) ++open.first;
    return open;
  }

  const Tensors& inputs_;
  const AttentionLayout& layout_;
  Strides strides_;
  std::map<int64_t, KeyRange> open_;  // by the row's place in the mask, since heads share rows
};

// The vectors of q and k, in the order in which their rows are stored.
class SpikePlan {
 public:
  SpikePlan(const Tensors& inputs, const AttentionLayout& layout)
      : queries(layout.batches() * layout.heads() * layout.queries(), {shared_pattern, 1}),
        keys(layout.batches() * layout.k.shape[1] * layout.keys()),
        layout_(layout),
        visible_(inputs, layout) {
    for (int64_t i = 0; i < std::ssize(keys); ++i) keys[i] = {i, background_strength};
    const int64_t groups = layout.k.shape[1];
    for (int64_t batch = 0; batch < layout.batches(); ++batch) {
      const SpikePlaces places(layout.length(inputs, batch), layout.batches() * groups);
      for (int64_t group = 0; group < groups; ++group) {
        for (const int64_t edge : places.edges_of(batch * groups + group))
          key(batch, group, edge) = {shared_pattern, places.edge_height() / places.end_height()};
      }
      for (int64_t head = 0; head < layout.heads(); ++head) share_ends(batch, head);
      for (int64_t head = 0; head < layout.heads(); ++head) take_turns(batch, head);
    }
  }

  std::vector<Vector> queries;
  std::vector<Vector> keys;

 private:
  static int64_t row_in(const Heads& heads, int64_t batch, int64_t head, int64_t position) {
    return (batch * heads.strides[0] + head * heads.strides[1] + position * heads.strides[2]) /
           heads.shape[3];
  }

  Vector& key(int64_t batch, int64_t group, int64_t position) {
    return keys[row_in(layout_.k, batch, group,
                       std::clamp<int64_t>(position, 0, layout_.keys() - 1))];
  }

  std::array<int64_t, 4> ends_and_bait(int64_t batch, int64_t head, int64_t query) {
    const KeyRange range = visible_.of(batch, head, query);
    return {range.end - 1, range.end, range.first, range.first - 1};
  }

  int64_t first_that_shares() const {
    return std::max<int64_t>(layout_.queries() - queries_that_share, 0);
  }

  void share_ends(int64_t batch, int64_t head) {
    for (int64_t query = first_that_shares(); query < layout_.queries(); ++query) {
      for (const int64_t position : ends_and_bait(batch, head, query))
        key(batch, head / layout_.group_size(), position) = {shared_pattern, 1};
    }
  }

  // The fifth turn keeps the shared pattern. Five divides no tile, so each place of one gets all.
  void take_turns(int64_t batch, int64_t head) {
    for (int64_t query = 0; query < first_that_shares(); ++query) {
      const std::array aims = ends_and_bait(batch, head, query);
      const size_t turn = (batch + head + query) % (aims.size() + 1);
      if (turn == aims.size()) continue;
      // An end that the last query has too is in the shared pattern, so this turn takes any key.
      const bool is_shared = aims[turn] == ends_and_bait(batch, head, layout_.queries() - 1)[turn];
      const int64_t any_key = aims[2] + query * 37 % std::max<int64_t>(aims[1] - aims[2], 1);
      Vector& target = key(batch, head / layout_.group_size(), is_shared ? any_key : aims[turn]);
      target.strength = 1;
      queries[row_in(layout_.q, batch, head, query)] = target;
    }
  }

  const AttentionLayout& layout_;
  VisibleKeys visible_;
};

void write_vectors(const InputWriter& inputs, const std::string& name,
                   const std::vector<Vector>& vectors, int64_t size, double amplitude) {
  const Interval values = inputs.fit(name, {-std::abs(amplitude), std::abs(amplitude)});
  const double half = std::copysign(0.5, amplitude);
  inputs.write_blocks(name, [&](int64_t first, std::vector<double>& shares) {
    for (int64_t done = 0, place = first % size; done < std::ssize(shares); place = 0) {
      const int64_t count = std::min(size - place, std::ssize(shares) - done);
      for_each_index(count,
                     [=, at = &shares[done], vector = vectors[(first + done) / size]](int64_t i) {
                       at[i] = values.at(0.5 + half * sign_in(vector.pattern, place + i) *
                                                   vector.strength * sizes.at(at[i]));
                     });
      done += count;
    }
  });
}

}  // namespace

bool write_attention_spikes(const InputWriter& inputs) {
  if (!inputs.may_write("q") || !inputs.may_write("k")) return false;
  const Problem& problem = inputs.problem();
  const AttentionLayout layout(problem);
  const double height = SpikePlaces(layout.keys(), 1).end_height();
  const auto [of_q, of_k] = factors_of(product_for(height, problem, layout),
                                       inputs.range("q").reach(), inputs.range("k").reach());
  const SpikePlan plan(inputs.context().inputs, layout);
  write_vectors(inputs, "q", plan.queries, layout.q.shape[3], sign_of_scale(problem) * of_q);
  write_vectors(inputs, "k", plan.keys, layout.k.shape[3], of_k);
  inputs.draw_ordinary({"v", "dy"});
  return true;
}

// All keys point one way, and the queries point with them or against them in turn.
bool write_large_attention_scores(const InputWriter& inputs) {
  if (!inputs.may_write("q") || !inputs.may_write("k")) return false;
  const Problem& problem = inputs.problem();
  const AttentionLayout layout(problem);
  const double product =
      product_for(overflowing_logit(inputs.context().model.accumulator), problem, layout);
  const double q_limit = inputs.range("q").high;
  const double k_limit = inputs.range("k").high;
  if (q_limit <= 0 || q_limit * k_limit < product) return false;
  const auto [of_q, of_k] = factors_of(product, q_limit, k_limit);
  const int64_t size = layout.q.shape[3];
  const bool goes_below = inputs.holds("q", {-of_q, 0});
  inputs.write("q", [&, of_q = of_q](int64_t index, double share) {
    return (goes_below && index / size % 2 == 1 ? -of_q : of_q) * sizes.at(share);
  });
  inputs.draw("k", {of_k * sizes.low, of_k * sizes.high});
  inputs.draw_ordinary({"v", "dy"});
  return true;
}

}  // namespace ulpgate
