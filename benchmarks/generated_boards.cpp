// The boards whose problems the built-in ops draw, and the faulty back end computes.
#include <algorithm>

#include "boards.h"
#include "cases/generate.h"
#include "onednn_bugs.h"
#include "plain_formulas.h"

namespace ulpgate {
namespace {

const Words methods = {"",       "sequential", "reversed", "fused",      "four_lanes", "pairwise",
                       "split",  "kahan",      "shuffled", "reciprocal", "online",     "welford",
                       "folded", "wide",       "exp2",     "flash",      "onnx"};

// Those that show in the values of one call. Memory checks and races are beyond the peers' aim.
const Words faults = {"tf32_inputs",
                      "bf16_inputs",
                      "f16_output",
                      "truncated_output",
                      "f16_split_k",
                      "bf16_normalized",
                      "wrong_epsilon",
                      "single_precision",
                      "f16_accumulator",
                      "bf16_partial_sums",
                      "truncating_accumulator",
                      "bf16_probabilities",
                      "bf16_scores",
                      "bf16_dscores",
                      "fast_exp",
                      "fast_reciprocal",
                      "tanh_for_erf",
                      "short_constant",
                      "clipped_tails",
                      "naive_variance",
                      "sample_variance",
                      "epsilon_outside",
                      "unshifted_exp",
                      "log_of_softmax",
                      "guarded_divisor",
                      "stale_maximum",
                      "masked_block",
                      "masked_row",
                      "causal_off_by_one",
                      "interleaved_heads",
                      "wrong_scale",
                      "dropped_last_key",
                      "other_alignment",
                      "window_off_by_one",
                      "ignored_lengths",
                      "lse_in_base_2",
                      "unsummed_groups",
                      "dropped_delta",
                      "swallowed_nan",
                      "dropped_tail",
                      "repeated_term",
                      "padded_count",
                      "unwritten_tail",
                      "read_output",
                      "short_index",
                      "one_wrong_value",
                      "large_batch",
                      "first_batch_only",
                      "vector_as_batch",
                      "ignored_transpose",
                      "tail_without_bias",
                      "unsummed_gradient",
                      "half_gradient",
                      "constant_statistics",
                      "counted_ignored",
                      "swapped_pads",
                      "ignored_dilation",
                      "first_group_only",
                      "last_image_only",
                      "zero_padding",
                      "whole_window",
                      "every_tie"};

// Planted in the quantised problems, beside those.
const Words narrow_faults = {"wrong_block",        "wrong_channel",    "bf16_scale",
                             "dropped_zero_point", "swapped_nibbles",  "signed_for_unsigned",
                             "wrapping",           "ties_away",        "fnuz_for_ocp",
                             "dropped_last_group", "bf16_dequantized", "saturating_pairs"};

const std::vector<DType> plain_types = {DType::f32,  DType::f32, DType::f32,
                                        DType::bf16, DType::f16, DType::f64};

Contest contest_of(Case source, const Words& planted, const Targets& targets) {
  Contest contest = {std::move(source)};
  const Problem problem = problem_of(instances_on(contest.source, {}).front());
  contest.details = canonical_key(problem);
  for (const std::string& method : methods) contest.correct.push_back({"faulty", method});
  for (const std::string& fault : planted) contest.faulty.push_back({"faulty", "", fault});
  // What libraries do with NaN and infinities is a matter for rules in case files.
  const bool special = std::ranges::any_of(contest.source.inputs, [](auto& input) {
    return input.second.fill.value_or(Fill()).kind == Fill::Kind::special;
  });
  for (const Target& target : targets.usable) {
    const std::string& backend = target.platform.backend;
    if (special || backend == "faulty" ||
        (backend == "onednn" &&
         is_wrong_in_onednn(contest.source, problem, target.platform.version)))
      continue;
    contest.correct.push_back({backend});
  }
  return contest;
}

// An op with a weight gets so many problems for each one of the others.
DrawContests for_every_op(const Variety& variety, const Words& planted,
                          const std::map<std::string, int64_t>& weights = {}) {
  return [=](int64_t seed, const Targets& targets) {
    std::vector<Contest> contests;
    for (const std::string& op : op_names()) {
      const int64_t weight = weights.contains(op) ? weights.at(op) : 1;
      for (int64_t i = 0; i < weight; ++i) {
        contests.push_back(
            contest_of(generated_case(*find_op(op), seed * weight + i, variety), planted, targets));
        contests.back().group = op.starts_with("attention") ? "attention" : "others";
      }
    }
    return contests;
  };
}

std::vector<Contest> with_twins(int64_t seed, const Targets& targets) {
  std::vector<Contest> contests;
  for (const std::string& op : ops_with_plain_formulas) {
    const Case source =
        generated_case(*find_op(op), seed, {.dtypes = plain_types, .hard_fills = true});
    contests.push_back(contest_of(source, faults, targets));
    contests.back().group = op;
    // The plain formula does not allow for their rounded probabilities.
    std::erase_if(contests.back().correct, [](const Entry& entry) {
      return entry.method == "flash" || entry.method == "onnx";
    });
    contests.back().twin = with_plain_formula(source);
  }
  return contests;
}

}  // namespace

const Words& faults_in_values() { return faults; }

Board plain_board() {
  const Variety variety = {
      .dtypes = plain_types, .hard_fills = true, .special_values = true, .later_forms = true};
  return {.name = "plain",
          .backends = {"faulty", "onednn", "openblas"},
          .draw = for_every_op(variety, faults),
          .advice = {.most_hidden = 1, .least_declared = 90}};
}

Board quantised_board() {
  Words all_faults = faults;
  std::ranges::copy(narrow_faults, std::back_inserter(all_faults));
  const Variety variety = {
      .dtypes = {DType::i8, DType::i8, DType::i8, DType::u8, DType::i4, DType::u4, DType::f8e4m3,
                 DType::f8e4m3, DType::f8e5m2, DType::f8e4m3fnuz, DType::f8e5m2fnuz, DType::f4e2m1},
      .hard_fills = true,
      .special_values = true};
  return {"quantised",
          {"faulty", "onednn"},
          for_every_op(variety, all_faults, {{"matmul", 16}, {"conv", 8}, {"attention", 4}}),
          // The one ISA on which its bugs with these types have been sorted out.
          {"avx2"},
          narrow_faults};
}

Board formulas_board() { return {"formulas", {"faulty"}, with_twins}; }

}  // namespace ulpgate
