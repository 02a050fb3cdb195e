#include "second_inputs/second_inputs.h"

#include <algorithm>

#include "ops/op.h"
#include "second_inputs/families.h"

namespace ulpgate {
namespace {

struct Row {
  SecondInput input;
  bool (*write)(const InputWriter&);
  Words ops;  // and their gradients
};

const Words softmaxes = {"softmax", "log_softmax", "softmax_cross_entropy"};
const Words norms = {"layer_norm", "rms_norm", "batch_norm"};

const std::vector<Row> table = {
    {SecondInput::spikes, write_softmax_spikes, softmaxes},
    {SecondInput::large_scores, write_large_softmax_scores, softmaxes},
    {SecondInput::spikes, write_attention_spikes, {"attention"}},
    {SecondInput::large_scores, write_large_attention_scores, {"attention"}},
    {SecondInput::tiny_variance, write_tiny_variance, norms},
    {SecondInput::large_mean, write_large_mean, norms},
    {SecondInput::distinct_values, write_distinct_values, {"max_pool", "average_pool"}}};

// A formula may have a built-in op's name and another domain.
bool is_built_in(const Problem& problem) {
  return !problem.formula && !problem.hides_built_in && op_of(problem) != nullptr;
}

bool serves(const Row& row, const Problem& problem) {
  return is_built_in(problem) && std::ranges::any_of(row.ops, [&](const std::string& op) {
           return problem.op == op || problem.op == op + "_grad";
         });
}

}  // namespace

std::vector<SecondInput> second_inputs_of(const Problem& problem) {
  std::vector<SecondInput> inputs;
  for (const Row& row : table) {
    if (serves(row, problem)) inputs.push_back(row.input);
  }
  // A coarse output shows a small error only where that crosses a boundary, so it needs many
  // values.
  const auto is_coarse = [](const auto& output) { return !is_plain_float(output.second.dtype); };
  if (!inputs.empty() && std::ranges::any_of(problem.outputs, is_coarse))
    inputs.push_back(SecondInput::mirrored);
  return inputs;
}

bool needs_ordinary_values(const Problem& problem, const Fills& fills) {
  return is_built_in(problem) && std::ranges::any_of(fills, [&](const auto& input) {
           const auto& [name, fill] = input;
           return is_operand(problem, name) && is_free(problem, name, fill) &&
                  fill != Fill{fill.kind, 0, 1};
         });
}

bool write_second_input(SecondInput which, const InputWriter& inputs) {
  if (which == SecondInput::ordinary_values) {
    inputs.draw_free_inputs();
    return true;
  }
  return std::ranges::any_of(table, [&](const Row& row) {
    return row.input == which && serves(row, inputs.problem()) && row.write(inputs);
  });
}

std::string other_data_revision(const Problem& problem, const Arithmetic& arithmetic) {
  if (!second_inputs_of(problem).empty()) return "second inputs 1";
  // A truncated output could pass under a declaration.
  const auto has_16_bits = [](const auto& output) { return size_of(output.second.dtype) == 2; };
  return arithmetic != Arithmetic() && std::ranges::any_of(problem.outputs, has_16_bits)
             ? "truncation 1"
             : "";
}

}  // namespace ulpgate
