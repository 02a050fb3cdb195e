#include "advice.h"

#include "formula/guesses.h"
#include "fused/family.h"
#include "judge/score.h"
#include "ops/op.h"

namespace ulpgate {
namespace {

// The faulty back end rounds its running total after so many terms.
constexpr int64_t terms_of_a_block = 32;

const Words without_reductions = {"gated_mlp", "routed_matmul"};

Arithmetic rounding(const std::string& value, const std::string& type) {
  return {.may_round = {{value, type}}};
}

std::vector<Arithmetic> of_a_fused_kernel(const std::string& fault, const Problem& problem) {
  const std::string type = name_of(fused::narrow_type(problem.dtype));
  if (fault == "tf32_products") {
    // f16 has the same digits.
    Arithmetic each;
    for (const auto& output : problem.outputs) {
      for (const std::string& factor : factor_values(problem, output.first))
        each.may_round[factor] = "f16";
    }
    each.may_round.erase(partial_sums);
    return {{.inputs = "tf32"}, each};
  }
  // The formula gives that value no name.
  if (fault == "narrow_quotient") return {{.intermediates = type}};
  // It rounds each step's factor, and the formula's `decay` is their product.
  if (fault == "narrow_decay") return {};
  if (fault == "bf16_inputs") {
    Arithmetic each;
    for (const auto& input : problem.inputs) each.may_round[input.first] = "bf16";
    return {{.inputs = "bf16"}, each};
  }
  // It strikes reductions too, for which there is no such declaration.
  if (fault == "narrow_partial_sums" && !contains(without_reductions, problem.op)) return {};
  // As in "narrow:h", "narrow_scale" and "narrow_partial_sums".
  const std::string narrow = "narrow";
  const std::string value = fault.starts_with(narrow) ? fault.substr(narrow.size() + 1) : "";
  const auto is_roundable = [&](const auto& output) {
    return contains(roundable_values(problem, output.first), value);
  };
  if (std::ranges::any_of(problem.outputs, is_roundable)) return {rounding(value, type)};
  return {};
}

bool is_in_bf16(const Tensor& output, const Tensor& right) {
  if (info_of(right.dtype()).digits <= info_of(DType::bf16).digits ||
      !is_plain_float(right.dtype()))
    return false;
  int64_t others = 0;
  for (int64_t i = 0; i < right.count(); ++i) {
    const double value = right.at(i);
    const double reach = half_gap(value, value, format_of(DType::bf16)) +
                         half_gap(value, value, format_of(right.dtype()));
    others += std::abs(output.at(i) - value) > reach ? 1 : 0;
  }
  // Another order of adding moves a few across a boundary.
  return 100 * others <= right.count();
}

}  // namespace

std::vector<Arithmetic> true_declarations(const std::string& fault, const Problem& problem) {
  if (problem.formula) return of_a_fused_kernel(fault, problem);
  const Op& op = *op_of(problem);
  const bool has_parts = op.longest_sum && contains(op.inner_results, partial_sums);
  const bool on_tensor_cores = has_parts || op.multiplies_matrices;
  if (fault == "bf16_inputs") return {{.inputs = "bf16"}, rounding(dequantised_values, "bf16")};
  if (fault == "tf32_inputs" && on_tensor_cores)
    return {{.inputs = "tf32"}, rounding(dequantised_values, "f16")};
  if (fault == "tf32_inputs") return {rounding(dequantised_values, "f16")};
  if (fault == "truncating_accumulator" && on_tensor_cores)
    return {{.truncating_block = 8}, {.tensor_cores = {"a100"}}};
  if (fault == "bf16_partial_sums" && has_parts)
    return {rounding(partial_sums, "bf16"), {.intermediates = "bf16"}};
  // One block is only the row's total, which PyTorch rounds too.
  if (fault == "bf16_partial_sums" && problem.op == "log_softmax" &&
      problem.shape("x")[problem.attributes.integer("axis")] <= terms_of_a_block)
    return {{.intermediates = "bf16"}};
  if (fault == "f16_split_k") return {rounding(partial_sums, "f16")};
  for (const std::string& value : op.inner_results) {
    if (fault == "bf16_" + value && value != partial_sums) return {rounding(value, "bf16")};
  }
  if (fault == "bf16_dequantized") return {rounding(dequantised_values, "bf16")};
  return {};
}

bool only_rounds_outputs(const std::string& fault, const Tensors& outputs, const Tensors& correct) {
  return fault == "bf16_partial_sums" && std::ranges::all_of(outputs, [&](const auto& output) {
           return is_in_bf16(output.second, correct.at(output.first));
         });
}

Arithmetic advised_in(const Findings& findings) {
  Arithmetic advised;
  for (const Finding& finding : findings) {
    const auto* values = finding.as<Assessment>();
    if (values != nullptr && values->diagnosis && values->diagnosis->declaration)
      advised = loosest(advised, values->diagnosis->declaration->added);
  }
  return advised;
}

}  // namespace ulpgate
