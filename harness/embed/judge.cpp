#include "judge/judge.h"

#include <nlohmann/json.hpp>

#include "cases/instance.h"
#include "cases/read_case.h"
#include "cases/read_tensor.h"
#include "ops/context.h"
#include "report/values.h"
#include "tensor/npy.h"
#include "ulpgate/judge.hpp"

namespace ulpgate::embed {
namespace {

using nlohmann::ordered_json;

// As a case, a request gets the checks and messages of a case file.
Case case_of(const Request& request, const Buffer& output) {
  const JsonNode settings = JsonNode::parse(request.settings, "settings");
  settings.allow_keys(
      {"attrs", "epilogue", "tolerance", "arithmetic", "inputs", "outputs", "formula"});
  for (const auto& tensors : {settings.find("inputs"), settings.find("outputs")}) {
    if (!tensors) continue;
    for (const auto& [name, tensor] : tensors->members())
      tensor.allow_keys({"dtype", "scale", "zero_point", "block"});
  }
  auto json = ordered_json::parse(request.settings, nullptr, true, true);
  const bool plain = is_plain_float(type_named(output.type));
  json.update({{"name", request.op}, {"op", request.op}, {"dtypes", plain ? output.type : "f32"}});
  json.emplace("inputs", ordered_json::object());
  const Op* op = find_op(request.op);
  if (json.contains("formula") || (op != nullptr && contains(op->optional_outputs, request.output)))
    json["outputs"].emplace(request.output, ordered_json::object());
  if (!plain) json["outputs"][request.output].emplace("dtype", output.type);
  for (const auto& [name, input] : request.inputs) {
    // A scale of one value is a scalar.
    const bool scalar = input.count == 1 && contains(parameter_names(settings), name);
    json["inputs"][name]["shape"] =
        input.shape.empty() && !scalar ? Shape{input.count} : input.shape;
    // Beside a narrower output, doubles are more likely a reference's copy than what the kernel
    // had.
    if (input.type != "f64") json["inputs"][name].emplace("dtype", input.type);
  }
  return read_case(JsonNode::parse(json_line(json), "request"), "request");
}

// A type that C++ lacks comes as bytes, laid out as a kernel has them.
Tensor tensor_of(const std::string& name, const Buffer& buffer, const Operand& operand) {
  const int64_t count = element_count(operand.shape);
  const bool as_bytes =
      is_untyped_in_npy(operand.dtype) && (buffer.type == "u8" || buffer.type == "i8");
  const int64_t bytes = divide_up(count * info_of(operand.dtype).bits, 8);
  if (as_bytes ? buffer.count != bytes
               : buffer.type != name_of(operand.dtype) || buffer.count != count) {
    reject("{} must be {} {}{}, and holds {} of {}", name, name_of(operand.dtype),
           format_list(operand.shape), as_bytes ? ", which is " + counted(bytes, "byte") : "",
           counted(buffer.count, "value"), buffer.type);
  }
  Tensor tensor(operand.dtype, operand.shape);
  gather(static_cast<const std::byte*>(buffer.data), operand.layout(), tensor);
  return tensor;
}

}  // namespace

Judgement judge(const Request& request, const Buffer& output) {
  const Case source = case_of(request, output);
  const Instance instance = instances_on(source, {}).front();
  const Problem problem = problem_of(instance);
  if (!problem.outputs.contains(request.output))
    throw InputError(unknown_output(problem, request.output));

  Tensors inputs;
  for (const auto& [name, input] : request.inputs)
    inputs.emplace(name, tensor_of(name, input, problem.inputs.at(name)));
  require_valid_inputs(instance, problem, inputs);
  const Tensors outputs = {
      {request.output, tensor_of(request.output, output, problem.outputs.at(request.output))}};
  Judgement judgement = {};
  const Resolved& settings = *instance.settings;
  ulpgate::judge(context_for(problem, inputs, settings.arithmetic), outputs, settings.tolerance, {},
                 [&](const Finding& finding) {
                   judgement.passed = finding.verdict == Verdict::pass;
                   Words lines =
                       finding.verdict == Verdict::fail ? failure_lines(finding) : Words();
                   std::ranges::move(remarks(finding), std::back_inserter(lines));
                   if (const auto* values = finding.as<Assessment>(); judgement.passed)
                     std::ranges::move(weak_pass_lines(values->unlimited, values->admitted),
                                       std::back_inserter(lines));
                   judgement.message = join(lines, "\n");
                 });
  return judgement;
}

}  // namespace ulpgate::embed
