// For libFuzzer; docs/development.md has the command.
#include "formula/compile.h"
#include "formula/formula_op.h"
#include "formula/parse.h"
#include "ops/context.h"
#include "support/error.h"
#include "tensor/fill.h"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  using namespace ulpgate;
  try {
    Formula formula = parse_formula({std::string(data, size)});
    formula.outputs = {formula.assignments.back().names.back()};
    formula.op = &formula_op();
    Problem problem = {.op = "fuzzed",
                       .attributes = {{"eps", 0.5}},
                       .inputs = {{"x", {DType::f32, {2, 3, 4}}},
                                  {"w", {DType::bf16, {4, 4}}},
                                  {"none", {DType::f32, {0, 4}}},
                                  {"i", {DType::i32, {3}}}},
                       .formula = std::make_shared<Formula>(formula)};
    complete(problem);
    const auto is_large = [](const Node& node) { return element_count(node.shape) > 20'000; };
    if (std::ranges::any_of(compile(problem).nodes, is_large)) return 0;
    Tensors inputs;
    for (const auto& [name, input] : problem.inputs) {
      const Fill fill =
          name == "i" ? Fill{Fill::Kind::integers, -1, 1} : Fill{Fill::Kind::special, 0.1};
      fill_tensor(inputs.emplace(name, Tensor(input.dtype, input.shape)).first->second, fill, 1,
                  name);
    }
    const Context context =
        context_for(problem, inputs, {.intermediates = size % 2 == 0 ? "" : "f16"});
    const Reference reference = reference_for(context, formula.outputs.front());
    if (reference.tile_count > 0) reference.with_witness({0});
  } catch (const InputError&) {
    // A refusal is a right answer.
  }
  return 0;
}
