#include "ops/elementwise.h"

#include "problem/case_rng.h"

namespace ulpgate {

MakeReference elementwise_reference(const Words& inputs, const Elementwise& rule) {
  return [=](const Context& context, const std::string& output) {
    const Shape& shape = context.problem.outputs.at(output).shape;
    return blockwise_reference(element_count(shape), [=, &context](const Indices& indices) {
      Block block = {{}, context.problem.attributes, context};
      for (const std::string& input : inputs) {
        if (context.problem.has(input))
          block.operands.push_back(context.load_broadcast(input, indices, shape));
      }
      return rule(block);
    });
  };
}

MakeReference scaled_function_reference(const Words& inputs, const Elementwise& rule) {
  return [make = elementwise_reference(inputs, rule)](const Context& context,
                                                      const std::string& output) {
    Reference reference = make(context, output);
    // Equal values of x share the function's error, whatever they are multiplied by.
    reference.independent_errors = few_distinct_values(context.inputs.at("x"));
    return reference;
  };
}

Op elementwise_op(std::string name, const Words& inputs, std::vector<AttributeSpec> attributes,
                  Elementwise rule) {
  Op op = {.name = std::move(name),
           .inputs = {},
           .attributes = std::move(attributes),
           .shape_rule = {},
           .reference = elementwise_reference(inputs, rule),
           .draw = {},
           .elementwise = {}};
  op.elementwise = std::move(rule);
  for (const std::string& input : inputs) op.inputs.push_back({input});
  op.shape_rule = [inputs](const Problem& problem) {
    Shape shape;
    for (const std::string& input : inputs) shape = broadcast(shape, problem.shape(input));
    return OutputShapes{{"y", shape}};
  };
  op.draw = [inputs, specs = op.attributes](CaseRng& rng, Problem& problem) {
    const Shape shape = rng.shape(rng.between(1, 4), 2000);
    for (const std::string& input : inputs) {
      const bool whole = input == inputs.front() && (inputs.size() == 1 || !rng.one_in(4));
      problem.add_input(input, whole ? shape : rng.broadcasting_to(shape));
    }
    for (const AttributeSpec& spec : specs) {
      if (!spec.words.empty()) problem.attributes[spec.name] = rng.pick(spec.words);
    }
  };
  return op;
}

Op unary_gradient_op(const Op& forward, const Elementwise& slope) {
  Op op = gradient_op(forward, {"x"},
                      scaled_function_reference(
                          {"x", "dy"}, [slope](const Block& in) { return in[1] * slope(in); }));
  op.parallel_axes = [](const Problem& problem, const std::string& input) {
    return index_range(0, std::ssize(problem.shape(input)));
  };
  return op;
}

}  // namespace ulpgate
