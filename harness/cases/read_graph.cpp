#include "cases/read_graph.h"

#include <algorithm>
#include <set>

#include "cases/read_attributes.h"
#include "cases/read_formula.h"
#include "cases/read_tensor.h"

namespace ulpgate {
namespace {

constexpr size_t most_steps = 2000;
constexpr int64_t most_iterations = 10'000;

// A step with its place in the file, and the key in "inputs" that each tensor would have.
struct Written {
  JsonNode node;
  GraphStep step;
  std::map<std::string, std::string> templates = {};
};

std::string replaced(std::string text, const std::string& mark, int64_t number) {
  for (size_t at = text.find(mark); at != std::string::npos; at = text.find(mark, at))
    text.replace(at, mark.size(), std::to_string(number));
  return text;
}

GraphStep::Bindings read_bindings(const JsonNode& node) {
  GraphStep::Bindings bindings;
  for (const auto& [role, name] : node.members()) {
    if (name.text().empty() || name.text().find_first_of("()") != std::string::npos)
      name.reject("a tensor's name cannot be empty or hold parentheses");
    bindings[role] = name.text();
  }
  return bindings;
}

Written read_step(const JsonNode& node, const std::string& label) {
  node.allow_keys({"op", "attrs", "inputs", "outputs", "formula"});
  if (node.at("outputs").members().empty()) node.at("outputs").reject("name at least one output");
  const auto formula = node.find("formula") ? read_formula(node) : nullptr;
  const Op* op = formula ? formula->namesake : &read_op(node.at("op"));
  if (op != nullptr) check_input_names(node.at("inputs"), *op, {});
  return {node,
          {label, node.at("op").text(),
           formula ? read_formula_attributes(node, *formula) : read_attributes(node, *op),
           read_bindings(node.at("inputs")), read_bindings(node.at("outputs")), formula}};
}

// {i} and {i+1} count the turns from 0. A name without them that the block writes is its own.
void read_repeat(const JsonNode& node, const std::string& label, std::vector<Written>& steps) {
  node.allow_keys({"repeat", "steps"});
  std::vector<Written> block;
  std::set<std::string> own;
  for (const JsonNode& item : node.at("steps").items()) {
    block.push_back(read_step(item, fmt::format("{}.{}", label, block.size() + 1)));
    for (const auto& [role, name] : block.back().step.outputs) {
      if (name.find("{i") == std::string::npos) own.insert(name);
    }
  }
  for (int64_t turn = 0;
       turn < node.at("repeat").integer(1, most_steps) && steps.size() <= most_steps; ++turn) {
    for (Written written : block) {
      written.step.label += fmt::format(" (i = {})", turn);
      for (auto* bindings : {&written.step.inputs, &written.step.outputs}) {
        for (auto& [role, name] : *bindings) {
          const std::string general = std::exchange(
              name, own.contains(name) ? fmt::format("{}/{}.{}", name, label.substr(5), turn)
                                       : replaced(replaced(name, "{i}", turn), "{i+1}", turn + 1));
          written.templates[name] = general;
        }
      }
      steps.push_back(std::move(written));
    }
  }
}

std::vector<Written> read_steps(const JsonNode& node) {
  std::vector<Written> steps;
  int64_t number = 0;
  for (const JsonNode& item : node.items()) {
    const std::string label = fmt::format("step {}", ++number);
    if (item.find("repeat")) {
      read_repeat(item, label, steps);
    } else {
      steps.push_back(read_step(item, label));
    }
    if (steps.size() > most_steps)
      node.reject(fmt::format("there are more than the limit of {} steps", most_steps));
  }
  if (steps.empty()) node.reject("the list is empty, so nothing would run");
  return steps;
}

// By the tensor, the label of the step that writes it.
std::map<std::string, std::string> writers_of(const std::vector<Written>& steps,
                                              const JsonNode& inputs) {
  std::map<std::string, std::string> writers;
  for (const Written& written : steps) {
    for (const auto& [role, name] : written.step.outputs) {
      if (inputs.find(name) || !writers.emplace(name, written.step.label).second) {
        written.node.reject(
            fmt::format("{} writes {}, which is already {}", written.step.label, in_quotes(name),
                        inputs.find(name) ? "an input" : "written by " + writers.at(name)));
      }
    }
  }
  return writers;
}

// Returns the tensors that each key of "inputs" stands for.
std::map<std::string, Words> read_inputs(const JsonNode& inputs, const std::vector<Written>& steps,
                                         Case& result) {
  const auto writers = writers_of(steps, inputs);
  std::map<std::string, Words> tensors;
  for (const Written& written : steps) {
    for (const auto& [role, name] : written.step.inputs) {
      if (writers.contains(name) || result.inputs.contains(name)) continue;
      const std::string key = inputs.find(name) || !written.templates.contains(name)
                                  ? name
                                  : written.templates.at(name);
      if (!inputs.find(key)) {
        Words known = names_in(inputs.members());
        for (const auto& writer : writers) known.push_back(writer.first);
        written.node.reject(written.step.label + ": " + unknown_word("tensor", name, known));
      }
      result.inputs[name] = read_input(inputs.at(key), result, op_of(written.step)->kind_of(role));
      tensors[key].push_back(name);
    }
  }
  const Words operands = names_in(tensors);
  for (const auto& [key, names] : tensors)
    read_parameters(inputs, inputs.at(key), result.inputs.at(names.front()), operands, result);
  for (const auto& [key, input] : inputs.members()) {
    if (const auto strides = input.find("strides"))
      strides->reject("the tensors of steps are dense");
    if (!tensors.contains(key) && !result.inputs.contains(key))
      input.reject("no step reads this input");
  }
  return tensors;
}

// In the file's order, as far as their inputs allow.
GraphSteps in_running_order(std::vector<Written> waiting, const Case& source) {
  std::set<std::string> known;
  for (const auto& input : source.inputs) known.insert(input.first);
  const auto missing = [&](const Written& written) {
    return std::ranges::find_if(written.step.inputs,
                                [&](auto& input) { return !known.contains(input.second); });
  };
  GraphSteps steps;
  while (!waiting.empty()) {
    auto next = std::ranges::find_if(waiting, [&](const Written& written) {
      return missing(written) == written.step.inputs.end();
    });
    if (next == waiting.end()) {
      // Walking back from any waiting step ends inside a cycle.
      next = waiting.begin();
      for (std::set<std::string> seen; seen.insert(next->step.label).second;) {
        const std::string needed = missing(*next)->second;
        next = std::ranges::find_if(waiting, [&](const Written& written) {
          return std::ranges::count(written.step.outputs, needed,
                                    &GraphStep::Bindings::value_type::second) > 0;
        });
      }
      next->node.reject(
          fmt::format("{} is in a cycle: it reads {}, which depends on its own output",
                      next->step.label, in_quotes(missing(*next)->second)));
    }
    for (const auto& [role, name] : next->step.outputs) known.insert(name);
    steps.push_back(std::move(next->step));
    waiting.erase(next);
  }
  return steps;
}

Training read_training(const JsonNode& node, const Graph& graph,
                       const std::map<std::string, Words>& inputs) {
  node.allow_keys(
      {"loss", "parameters", "iterations", "rate", "momentum", "micro_batches", "compare"});
  Words written;
  for (const GraphStep& step : graph.steps) {
    for (const auto& [role, name] : step.outputs) written.push_back(name);
  }
  Training training = {written[node.at("loss").choice("step's output", written)], {}};
  const Words keys = names_in(inputs);
  std::set<std::string> parameters;
  for (const JsonNode& pattern : node.at("parameters").items()) {
    if (std::ranges::none_of(keys, [&](auto& key) { return glob_match(pattern.text(), key); }))
      pattern.choice("input", keys);
    for (const auto& [key, names] : inputs) {
      if (glob_match(pattern.text(), key)) parameters.insert(names.begin(), names.end());
    }
  }
  if (parameters.empty())
    node.at("parameters").reject("the list is empty, so nothing would be trained");
  training.parameters.assign(parameters.begin(), parameters.end());
  if (const auto count = node.find("iterations"))
    training.iterations = count->integer(1, most_iterations);
  if (const auto count = node.find("micro_batches"))
    training.micro_batches = count->integer(1, most_iterations);
  if (const auto rate = node.find("rate")) training.rate = rate->number();
  if (const auto momentum = node.find("momentum")) training.momentum = momentum->number();
  if (const auto compare = node.find("compare"))
    training.compares_gradients = compare->choice("end result", {"losses", "gradients"}) == 1;
  return training;
}

}  // namespace

void read_graph(const JsonNode& node, Case& result) {
  for (const char* key : {"op", "attrs", "outputs", "epilogue", "golden", "formula"}) {
    if (const auto found = node.find(key))
      found->reject(R"(a case with "steps" cannot have this key)");
  }
  if (!std::ranges::all_of(result.dtypes, is_plain_float))
    node.at("dtypes").reject(
        R"(steps write f64, f32, f16 or bf16; give a narrow input its own "dtype")");
  const std::vector<Written> steps = read_steps(node.at("steps"));
  const auto inputs = read_inputs(node.at("inputs"), steps, result);
  Graph graph = {in_running_order(steps, result)};
  if (const auto train = node.find("train")) {
    graph.training = read_training(*train, graph, inputs);
    for (const auto& [name, input] : result.inputs) {
      if (input.quantisation != Quantisation() ||
          (input.dtype && contains(graph.training->parameters, name)))
        train->reject(in_quotes(name) +
                      ": a training takes no scales, and its parameters have the case's type");
    }
    train->locating_errors([&] { return backward_steps(graph); });
  }
  if (const auto fallback = node.find("fallback")) {
    graph.fallback = fallback->text();
    if (!is_backend_name(graph.fallback)) fallback->reject("give a back end's name, not a path");
  }
  result.op = "steps";
  result.graph = std::move(graph);
}

}  // namespace ulpgate
