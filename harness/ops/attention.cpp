// ONNX's Attention without a cache: softmax(scale q k' + mask) v, with grouped heads.
#include <algorithm>

#include "ops/op.h"
#include "problem/case_rng.h"
#include "support/error.h"

namespace ulpgate {
namespace {

constexpr int64_t queries_per_tile = 32;
// Roughly what a product costs here, where one in the tiled reference costs 1.
constexpr double slowness = 16;

// A tensor seen as [batch, heads, sequence, size].
struct Heads {
  // With a count, the tensor is [batch, sequence, heads * size]. Without, leading axes may be
  // absent.
  Heads(const Shape& given, int64_t count) : shape(given) {
    if (count == 0) {
      shape.insert(shape.begin(), 4 - shape.size(), 1);
      strides = dense_strides(shape);
      return;
    }
    if (given[2] % count != 0)
      reject("the last size {} does not divide into {} heads", given[2], count);
    shape = {given[0], given[1], count, given[2] / count};
    strides = dense_strides(shape);
    std::swap(shape[1], shape[2]);
    std::swap(strides[1], strides[2]);
  }

  int64_t start(int64_t batch, int64_t head, int64_t position = 0) const {
    return batch * strides[0] + head * strides[1] + position * strides[2];
  }

  // One head's elements, by sequence then size, or transposed.
  Indices matrix(int64_t batch, int64_t head, bool transposed) const {
    const size_t outer = transposed ? 3 : 2;
    const size_t inner = transposed ? 2 : 3;
    Indices indices = offsets(index_range(0, shape[2] * shape[3]), {shape[outer], shape[inner]},
                              {strides[outer], strides[inner]});
    for (int64_t& index : indices) index += start(batch, head);
    return indices;
  }

  Shape shape;
  Strides strides;
};

// The head counts are attributes only where the heads are packed into the last axis.
Heads heads_of(const Problem& problem, const Shape& shape, const std::string& count) {
  return {shape, problem.attributes.contains(count) ? problem.attributes.integer(count) : 0};
}

void check_head_counts(Problem& problem) {
  const size_t rank = problem.shape("q").size();
  if (rank < 2 || rank > 4 || problem.shape("k").size() != rank ||
      problem.shape("v").size() != rank) {
    reject(
        "q, k and v must all be [batch, heads, sequence, size], or all lack the same leading axes");
  }
  Attributes& attributes = problem.attributes;
  if (attributes.contains("q_num_heads") != attributes.contains("kv_num_heads"))
    reject("give both q_num_heads and kv_num_heads, or neither");
  if (!attributes.contains("q_num_heads")) return;
  const std::pair counts(attributes.integer("q_num_heads"), attributes.integer("kv_num_heads"));
  if (rank == 3 && counts.first > 0 && counts.second > 0) return;
  if (rank != 4 || counts != std::pair(problem.shape("q")[1], problem.shape("k")[1]))
    reject("the head counts do not fit the shapes");
  attributes.erase("q_num_heads");
  attributes.erase("kv_num_heads");
}

OutputShapes attended_shape(Problem& problem) {
  check_head_counts(problem);
  const Shape q = heads_of(problem, problem.shape("q"), "q_num_heads").shape;
  const Shape k = heads_of(problem, problem.shape("k"), "kv_num_heads").shape;
  const Shape v = heads_of(problem, problem.shape("v"), "kv_num_heads").shape;
  if (q[0] != k[0] || q[3] != k[3]) reject("q and k differ in batch or head size");
  if (!std::equal(k.begin(), k.end() - 1, v.begin()))
    reject("k and v differ in batch, heads or length");
  if (k[1] == 0 ? q[1] != 0 : q[1] % k[1] != 0)
    reject("q's {} heads are no multiple of k's {}", q[1], k[1]);
  const Shape scores = {q[0], q[1], q[2], k[2]};
  if (problem.has("mask") && !broadcasts_to(problem.shape("mask"), scores)) {
    reject("the mask does not broadcast to the scores {}", format_list(scores));
  }
  problem.attributes.emplace("scale",
                             1 / std::sqrt(static_cast<double>(std::max<int64_t>(q[3], 1))));
  Shape shape = problem.shape("q");
  shape.back() = problem.attributes.contains("q_num_heads") ? q[1] * v[3] : v[3];
  return {{"y", shape}};
}

// One head, with its keys and values loaded.
class Head {
 public:
  // Heads are numbered through the batch.
  Head(const Context& context, int64_t number)
      : context_(context),
        q_(heads_of(context.problem, context.problem.shape("q"), "q_num_heads")),
        y_(heads_of(context.problem, context.problem.outputs.at("y").shape, "q_num_heads")),
        number_(number),
        keys_(load("k", false)),
        values_(load("v", true)),
        length_(heads_of(context.problem, context.problem.shape("k"), "kv_num_heads").shape[2]) {}

  Indices positions(int64_t query) const { return row_of(y_, query); }

  Noisy attend(int64_t query, Witness witness) const {
    const Noisy mask = mask_of(query);
    const std::vector<double> added = mask.values();
    const auto hidden = std::ranges::count(added, -INFINITY);
    if (hidden == length_)
      return unless_spoilt(Noisy::zeros(context_.model.accumulator, y_.shape[3]), query);
    const Noisy scores = context_.intermediate(scores_of(query, witness), "scores") + mask;
    const Noisy powers = exp(scores - maxima(scores, 1).without_noise());
    const Noisy weights = context_.operand(context_.intermediate(powers, "probabilities"));
    const Noisy y = weighted_sums(values_, weights, y_.shape[3], context_.model, witness) /
                    context_.shared(sums(powers, 1, context_.model));
    // Kernels skip hidden keys or multiply them by zero, which differ where they are not finite.
    return std::ranges::any_of(scores.values(), is_minus_infinity) || hidden > 0
               ? unspecified_where(y, is_nan, y)
               : y;
  }

 private:
  Indices row_of(const Heads& heads, int64_t query) const {
    return index_range(heads.start(number_ / q_.shape[1], number_ % q_.shape[1], query),
                       heads.shape[3]);
  }

  Noisy load(const std::string& name, bool transposed) const {
    const Heads heads = heads_of(context_.problem, context_.problem.shape(name), "kv_num_heads");
    const int64_t group = number_ % q_.shape[1] / (q_.shape[1] / heads.shape[1]);
    return context_.load(name, heads.matrix(number_ / q_.shape[1], group, transposed));
  }

  Noisy mask_of(int64_t query) const {
    std::vector<double> added(length_);
    if (context_.problem.has("mask")) {
      const Shape scores = {q_.shape[0], q_.shape[1], q_.shape[2], length_};
      const Indices row = index_range((number_ * q_.shape[2] + query) * length_, length_);
      added = context_.inputs.at("mask").gather(
          offsets(row, scores, broadcast_strides(context_.problem.shape("mask"), scores)));
    }
    for (int64_t key = query + 1; key < length_ && context_.problem.attributes.flag("is_causal");
         ++key)
      added[key] = -INFINITY;
    return context_.operand(Noisy::input(context_.model.accumulator, added));
  }

  Noisy scores_of(int64_t query, Witness witness) const {
    const Attributes& attributes = context_.problem.attributes;
    const Noisy q = context_.load("q", row_of(q_, query));
    Noisy scores = attributes.real("scale") *
                   prescaled(weighted_sums(keys_, q, length_, context_.model, witness));
    const long double cap = attributes.real("softcap");
    if (cap > 0) return cap * tanh(1 / cap * scores);
    return scores;
  }

  // A row with no key to see is zero, unless multiplying its inputs by zero, or masking a score
  // that has overflowed, would give NaN.
  Noisy unless_spoilt(const Noisy& zeros, int64_t query) const {
    for (const Noisy& input : {keys_, values_, context_.load("q", row_of(q_, query))}) {
      if (std::ranges::any_of(input.values(), is_not_finite)) return zeros.unspecified();
    }
    const Expected scores = within_range(scores_of(query, Witness::no)).expected();
    return std::ranges::any_of(scores.error_bound, is_not_finite) ? zeros.unspecified() : zeros;
  }

  const Context& context_;
  Heads q_;
  Heads y_;
  int64_t number_;
  Noisy keys_;
  Noisy values_;  // transposed
  int64_t length_;
};

Noisy with_witness(const Context& context, const Heads& y, const Indices& indices) {
  Noisy result = Noisy::zeros(context.model.accumulator, indices.size());
  std::map<int64_t, Noisy> rows;  // by their first index
  for (size_t i = 0; i < indices.size(); ++i) {
    const auto at = [&](size_t axis) { return indices[i] / y.strides[axis] % y.shape[axis]; };
    const int64_t first = indices[i] - at(3);
    if (!rows.contains(first))
      rows.emplace(first, Head(context, at(0) * y.shape[1] + at(1)).attend(at(2), Witness::yes));
    result.assign(i, rows.at(first).gather({at(3)}));
  }
  return result;
}

// For these queries of every head.
Reference reference_for_queries(const Context& context, const Heads& y, Indices queries) {
  const int64_t heads = y.shape[0] * y.shape[1];
  const int64_t count = std::ssize(queries);
  const int64_t tiles_per_head = divide_up(count, queries_per_tile);
  return {heads * tiles_per_head,
          [=, &context, queries = std::move(queries)](int64_t tile, const Sink& sink) {
            const Head head(context, tile / tiles_per_head);
            const int64_t first = tile % tiles_per_head * queries_per_tile;
            for (int64_t i = first; i < std::min(first + queries_per_tile, count); ++i) {
              sink(head.positions(queries[i]), head.attend(queries[i], Witness::no));
            }
          },
          [=, &context](const Indices& indices) { return with_witness(context, y, indices); },
          heads * count};
}

Reference reference(const Context& context, const std::string& output) {
  const Problem& problem = context.problem;
  const Shape& shape = problem.outputs.at(output).shape;
  if (element_count(shape) == 0) return {};
  const Heads y = heads_of(problem, shape, "q_num_heads");
  const Shape k = heads_of(problem, problem.shape("k"), "kv_num_heads").shape;
  Reference whole = reference_for_queries(context, y, index_range(0, y.shape[2]));
  const double keys_seen =
      problem.attributes.flag("is_causal") ? std::min(y.shape[2], k[2]) / 2.0 : k[2];
  whole.flop = 2 * keys_seen * y.shape[0] * y.shape[1] * y.shape[2] * (k[3] + y.shape[3]);
  whole.sample = [=, &context](double share) {
    return reference_for_queries(context, y, sampled_lines(y.shape[2], share / slowness));
  };
  return whole;
}

// The batch, and the heads unless they are grouped or packed.
Axes parallel_axes(const Problem& problem, const std::string& input) {
  const Shape& q = problem.shape("q");
  const bool packed = problem.attributes.contains("q_num_heads");
  const int64_t rank = input == "mask" && packed ? 4 : std::ssize(q);
  int64_t apart = packed ? 1 : rank - 2;
  if (!packed && apart > 0 && q[apart - 1] != problem.shape("k")[apart - 1]) --apart;
  Axes axes = broadcast_along(problem.shape(input), rank);
  std::ranges::replace_if(
      axes, [&](int64_t axis) { return axis < 0 || axis >= apart; }, mixed_axis);
  return axes;
}

void draw(CaseRng& rng, Problem& problem) {
  const int64_t batch = rng.size(2);
  const int64_t groups = rng.between(1, 2);
  const int64_t heads = groups * rng.between(1, 2);
  const int64_t queries = rng.size(17);
  const int64_t keys = rng.size(65);
  const int64_t size = rng.size(33);
  problem.add_input("q", {batch, heads, queries, size});
  problem.add_input("k", {batch, groups, keys, size});
  problem.add_input("v", {batch, groups, keys, rng.size(17)});
  if (rng.one_in(2)) problem.add_input("mask", rng.broadcasting_to({batch, heads, queries, keys}));
  problem.attributes["is_causal"] = rng.between(0, 1);
  if (rng.one_in(4)) problem.attributes["scale"] = 0.3;
}

const RegisterOps registered({{
    .name = "attention",
    .inputs = {{"q"}, {"k"}, {"v"}, {"mask", true, InputSpec::Kind::mask}},
    .attributes = {flag_attribute("is_causal", false),
                   {"scale", AttributeSpec::Kind::real},
                   real_attribute("softcap", 0),
                   {"q_num_heads", AttributeSpec::Kind::integer},
                   {"kv_num_heads", AttributeSpec::Kind::integer}},
    .shape_rule = attended_shape,
    .reference = reference,
    .draw = draw,
    .multiplies_matrices = true,
    .inner_results = {"scores", "probabilities"},
    .parallel_axes = parallel_axes,
}});

}  // namespace
}  // namespace ulpgate
