// ONNX's Attention without a cache of its own: softmax(scale q k' + mask) v, with grouped heads,
// and its gradient. attention_head.h has the references.
#include <algorithm>

#include "ops/attention_decode.h"
#include "ops/attention_head.h"
#include "problem/case_rng.h"
#include "support/error.h"

namespace ulpgate {
namespace {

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

// The alignment is written out only where it is not top_left, or where lengths would suggest the
// other.
void check_positions(Problem& problem) {
  Attributes& attributes = problem.attributes;
  for (const char* side : {"left_window_size", "right_window_size"}) {
    if (attributes.integer(side) < -1) reject("{} must be -1, for no limit, or at least 0", side);
  }
  if (problem.has(key_lengths)) {
    attributes.emplace("causal_alignment", "bottom_right");
  } else if (attributes.contains("causal_alignment") &&
             attributes.text("causal_alignment") == "top_left") {
    attributes.erase("causal_alignment");
  }
}

OutputShapes attended_shapes(Problem& problem) {
  check_head_counts(problem);
  check_positions(problem);
  const AttentionLayout layout(problem);
  const Shape& q = layout.q.shape;
  const Shape& k = layout.k.shape;
  const Shape& v = layout.v.shape;
  if (q[0] != k[0] || q[3] != k[3]) reject("q and k differ in batch or head size");
  if (!std::equal(k.begin(), k.end() - 1, v.begin()))
    reject("k and v differ in batch, heads or length");
  if (k[1] == 0 ? q[1] != 0 : q[1] % k[1] != 0)
    reject("q's {} heads are no multiple of k's {}", q[1], k[1]);
  if (problem.has("mask") && !broadcasts_to(problem.shape("mask"), layout.masked_scores()))
    reject("the mask does not broadcast to the scores {}", format_list(layout.scores()));
  if (problem.has(key_lengths)) problem.require_shape(key_lengths, {q[0]});
  problem.attributes.emplace("scale",
                             1 / std::sqrt(static_cast<double>(std::max<int64_t>(q[3], 1))));
  Shape y = problem.shape("q");
  y.back() = layout.packed ? q[1] * v[3] : v[3];
  OutputShapes shapes = {{"y", y}};
  if (problem.outputs.contains("lse"))
    shapes["lse"] = layout.packed ? Shape{q[0], q[1], q[2]} : Shape(y.begin(), y.end() - 1);
  return shapes;
}

Words later_forms(const Problem& problem) {
  Words forms;
  if (problem.has(key_lengths)) forms.push_back(key_lengths);
  if (AttentionLayout(problem).has_short_mask()) forms.emplace_back("short_mask");
  if (problem.outputs.contains("lse")) forms.emplace_back("lse");
  return forms;
}

// The batch, and the heads unless they are grouped or packed.
Axes attention_axes(const Problem& problem, const std::string& input) {
  const Shape& q = problem.shape("q");
  const bool packed = problem.attributes.contains("q_num_heads");
  const int64_t rank = input == "mask" && packed ? 4 : std::ssize(q);
  int64_t apart = packed ? 1 : rank - 2;
  if (!packed && apart > 0 && q[apart - 1] != problem.shape("k")[apart - 1]) --apart;
  if (input == key_lengths) return {packed || (rank == 4 && apart > 0) ? 0 : mixed_axis};
  Axes axes = broadcast_along(problem.shape(input), rank);
  std::ranges::replace_if(
      axes, [&](int64_t axis) { return axis < 0 || axis >= apart; }, mixed_axis);
  return axes;
}

void draw_attention(CaseRng& rng, Problem& problem) {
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

// From [batch, heads, sequence, size] to [batch, sequence, heads * size].
void pack_heads(Problem& problem) {
  problem.attributes["q_num_heads"] = problem.shape("q")[1];
  problem.attributes["kv_num_heads"] = problem.shape("k")[1];
  for (const char* name : {"q", "k", "v"}) {
    const Shape shape = problem.shape(name);
    problem.add_input(name, {shape[0], shape[2], shape[1] * shape[3]});
  }
}

void draw_input_forms(CaseRng& rng, Problem& problem) {
  Attributes& attributes = problem.attributes;
  if (rng.one_in(3))
    attributes["causal_alignment"] =
        rng.pick<std::string>({"bottom_right", "bottom_right", "top_left"});
  if (rng.one_in(3)) attributes["left_window_size"] = rng.between(0, 20);
  if (rng.one_in(4)) attributes["right_window_size"] = rng.between(0, 20);
  if (rng.one_in(3)) problem.add_input(key_lengths, {problem.shape("q")[0]});
  if (problem.has("mask") && !problem.shape("mask").empty() && rng.one_in(3)) {
    int64_t& keys = problem.inputs.at("mask").shape.back();
    keys = rng.between(std::min<int64_t>(keys, 1), keys);
  }
  if (rng.one_in(6)) attributes["softcap"] = rng.pick<double>({2, 50});
  if (rng.one_in(6)) pack_heads(problem);
}

void draw_later_forms(CaseRng& rng, Problem& problem) {
  draw_input_forms(rng, problem);
  if (rng.one_in(3)) problem.outputs["lse"] = {};
}

// A row or a column of the scores, in a dozen forms, on each of two threads.
int64_t attention_values(const Problem& problem) {
  const AttentionLayout layout(problem);
  const bool has_columns = problem.has("dy") && layout.k.shape[1] > 0;
  return 24 * std::max(layout.keys(), has_columns ? layout.group_size() * layout.queries() : 0);
}

AttributeSpec added_later(AttributeSpec spec) {
  spec.added_later = true;
  return spec;
}

const Op attention = {.name = "attention",
                      .inputs = {{"q"},
                                 {"k"},
                                 {"v"},
                                 {"mask", true, InputSpec::Kind::mask},
                                 {key_lengths, true, InputSpec::Kind::lengths}},
                      .attributes = {flag_attribute("is_causal", false),
                                     {"scale", AttributeSpec::Kind::real},
                                     real_attribute("softcap", 0),
                                     {"q_num_heads", AttributeSpec::Kind::integer},
                                     {"kv_num_heads", AttributeSpec::Kind::integer},
                                     added_later({"causal_alignment",
                                                  AttributeSpec::Kind::word,
                                                  {},
                                                  {"top_left", "bottom_right"}}),
                                     added_later(integer_attribute("left_window_size", -1)),
                                     added_later(integer_attribute("right_window_size", -1))},
                      .shape_rule = attended_shapes,
                      .reference = attention_reference,
                      .draw = draw_attention,
                      .multiplies_matrices = true,
                      .inner_results = {"scores", "probabilities"},
                      .parallel_axes = attention_axes,
                      .optional_outputs = {"lse"},
                      .later_forms = later_forms,
                      .draw_later_forms = draw_later_forms,
                      .row_alone = decode_step,
                      .held_values = attention_values};

Op attention_gradient() {
  // It has had every form from its first release.
  Op forward = attention;
  for (AttributeSpec& spec : forward.attributes) spec.added_later = false;
  forward.draw = [](CaseRng& rng, Problem& problem) {
    draw_attention(rng, problem);
    draw_input_forms(rng, problem);
  };
  Op op = gradient_op(forward, {"q", "k", "v"}, attention_gradient_reference);
  op.multiplies_matrices = true;
  op.held_values = attention_values;
  op.inner_results = {"scores", "probabilities", "y", "dprobabilities", "dscores", partial_sums};
  return op;
}

const RegisterOps attention_ops({attention, attention_gradient()});

}  // namespace
}  // namespace ulpgate
