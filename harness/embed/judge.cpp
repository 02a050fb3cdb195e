#include "judge/judge.h"

#include <cstring>
#include <nlohmann/json.hpp>

#include "cases/instance.h"
#include "cases/read_case.h"
#include "report/values.h"
#include "ulpgate/judge.hpp"

namespace ulpgate::embed {
namespace {

// As a case, a request gets the checks and messages of a case file.
Case case_of(const Request& request, const std::string& type) {
  JsonNode::parse(request.settings, "settings")
      .allow_keys({"attrs", "epilogue", "tolerance", "arithmetic"});
  auto json = nlohmann::ordered_json::parse(request.settings, nullptr, true, true);
  json.update({{"name", request.op}, {"op", request.op}, {"dtypes", type}});
  json["inputs"] = nlohmann::ordered_json::object();
  for (const auto& [name, input] : request.inputs)
    json["inputs"][name]["shape"] = input.shape.empty() ? Shape{input.count} : input.shape;
  return read_case(JsonNode::parse(json_line(json), "request"), "request");
}

Tensor tensor_of(const std::string& name, const Buffer& buffer, const Operand& operand) {
  if (buffer.type != name_of(operand.dtype) || buffer.count != element_count(operand.shape)) {
    reject("{} must be {} {}, and holds {} of {}", name, name_of(operand.dtype),
           format_list(operand.shape), counted(buffer.count, "value"), buffer.type);
  }
  Tensor tensor(operand.dtype, operand.shape);
  if (buffer.count > 0) std::memcpy(tensor.bytes().data(), buffer.data, tensor.bytes().size());
  return tensor;
}

}  // namespace

Judgement judge(const Request& request, const Buffer& output) {
  const Case source = case_of(request, output.type);
  const Instance instance = instances_on(source, {}).front();
  const Problem problem = problem_of(instance);
  Words output_names;
  for (const auto& [name, operand] : problem.outputs) output_names.push_back(name);
  if (!contains(output_names, request.output))
    throw InputError(unknown_word("output", request.output, output_names));

  Tensors inputs;
  for (const auto& [name, input] : request.inputs)
    inputs.emplace(name, tensor_of(name, input, problem.inputs.at(name)));
  const Tensors outputs = {
      {request.output, tensor_of(request.output, output, problem.outputs.at(request.output))}};
  Judgement judgement = {};
  const Resolved& settings = *instance.settings;
  ulpgate::judge({problem, inputs, {problem.dtype, settings.arithmetic}}, outputs,
                 settings.tolerance, {}, [&](const Finding& finding) {
                   judgement.passed = finding.verdict == Verdict::pass;
                   Words lines =
                       finding.verdict == Verdict::fail ? failure_lines(finding) : Words();
                   std::ranges::move(remarks(finding), std::back_inserter(lines));
                   if (judgement.passed)
                     std::ranges::move(unlimited_values(finding.as<Assessment>()->unlimited),
                                       std::back_inserter(lines));
                   judgement.message = join(lines, "\n");
                 });
  return judgement;
}

}  // namespace ulpgate::embed
