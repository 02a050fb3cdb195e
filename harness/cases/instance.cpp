#include "cases/instance.h"

#include <algorithm>
#include <set>

#include "ops/op.h"
#include "support/error.h"
#include "tensor/digest.h"

namespace ulpgate {
namespace {

using List = std::optional<std::vector<int64_t>>;

std::vector<std::optional<int64_t>> as_batches(const std::vector<int64_t>& sizes) {
  if (sizes.empty()) return {std::nullopt};
  return {sizes.begin(), sizes.end()};
}

std::vector<int64_t> named_anywhere(const Case& source, List Settings::*list) {
  std::set<int64_t> numbers;
  const auto add = [&](const Settings& settings) {
    if (settings.*list) numbers.insert((settings.*list)->begin(), (settings.*list)->end());
  };
  add(source.settings);
  for (const Rule& rule : source.rules) add(rule.settings);
  return {numbers.begin(), numbers.end()};
}

void apply(Resolved& resolved, const Settings& settings, const std::string& reason) {
  if (settings.tolerance) resolved.tolerance = *settings.tolerance;
  if (settings.arithmetic) resolved.arithmetic = *settings.arithmetic;
  if (settings.skip) resolved.skip_reason = *settings.skip ? std::optional(reason) : std::nullopt;
  if (settings.expect) {
    resolved.expect = *settings.expect;
    resolved.expect_reason = reason;
  }
}

Shape with_batch(Shape shape, std::optional<int64_t> batch) {
  std::ranges::replace(shape, batch_size_mark, batch.value_or(0));
  return shape;
}

void check_layout(const std::string& name, const Operand& operand) {
  if (operand.strides && operand.strides->size() != operand.shape.size()) {
    reject("{} has the shape {}, so it needs {}", name, format_list(operand.shape),
           counted(std::ssize(operand.shape), "stride"));
  }
  element_count(operand.shape);
  storage_span(operand.shape, operand.layout());
}

void apply_output_spec(Problem& problem, const std::string& name, const TensorSpec& spec,
                       std::optional<int64_t> batch) {
  if (!problem.outputs.contains(name)) {
    Words names;
    for (const auto& output : problem.outputs) names.push_back(output.first);
    throw InputError(unknown_word("output", name, names));
  }
  Operand& output = problem.outputs.at(name);
  if (spec.shape && with_batch(*spec.shape, batch) != output.shape) {
    reject("{} has the shape {}, but the op gives {}", name,
           format_list(with_batch(*spec.shape, batch)), format_list(output.shape));
  }
  output.strides = spec.strides;
  if (!spec.alias.empty()) {
    const Operand& input = problem.inputs.at(spec.alias);
    if (input.shape != output.shape || input.dtype != output.dtype) {
      reject("{} {} cannot overwrite {}, whose shape or type differs", name,
             format_list(output.shape), spec.alias);
    }
    output.alias = spec.alias;
    output.strides = input.strides;
  }
  check_layout(name, output);
  if (may_overlap(output.shape, output.layout())) {
    reject("with the strides {}, elements of the output {} {} overlap",
           format_list(output.layout()), name, format_list(output.shape));
  }
}

}  // namespace

std::string Instance::id() const {
  std::string id;
  for (const char c : source->name) {
    const auto byte = static_cast<unsigned char>(c);
    const bool plain = std::isalnum(byte) != 0 || c == '_' || c == '.' || c == '/' || c == '+' ||
                       (c == '-' && !id.empty());
    id += plain ? std::string(1, c) : fmt::format("%{:02X}", byte);
  }
  return fmt::format("{}:{}{}:seed={}", id, name_of(dtype),
                     batch ? fmt::format(":batch={}", *batch) : "", seed);
}

std::vector<Instance> instances_on(const Case& source, const Platform& platform) {
  std::vector<Instance> instances;
  for (const DType dtype : source.dtypes) {
    const auto resolved = std::make_shared<Resolved>();
    apply(*resolved, source.settings, "");
    std::vector<int64_t> batch_sizes = source.settings.batch_sizes.value_or(std::vector<int64_t>());
    std::vector<int64_t> seeds = *source.settings.seeds;
    for (size_t i = 0; i < source.rules.size(); ++i) {
      const Rule& rule = source.rules[i];
      if (!rule.when.matches(platform, dtype)) continue;
      apply(*resolved, rule.settings, rule.reason);
      batch_sizes = rule.settings.batch_sizes.value_or(batch_sizes);
      seeds = rule.settings.seeds.value_or(seeds);
      resolved->rules.push_back(
          fmt::format("rule {}{}{}", i + 1, rule.reason.empty() ? "" : ": ", rule.reason));
    }
    for (const std::optional<int64_t> batch : as_batches(batch_sizes)) {
      for (const int64_t seed : seeds) instances.push_back({&source, dtype, batch, seed, resolved});
    }
  }
  return instances;
}

std::vector<std::optional<int64_t>> possible_batches(const Case& source) {
  return as_batches(named_anywhere(source, &Settings::batch_sizes));
}

std::vector<int64_t> possible_seeds(const Case& source) {
  return named_anywhere(source, &Settings::seeds);
}

int64_t possible_instance_count(const Case& source) {
  return std::ssize(source.dtypes) * std::ssize(possible_batches(source)) *
         std::ssize(possible_seeds(source));
}

Problem problem_of(const Instance& instance) {
  const Case& source = *instance.source;
  Problem problem = {.op = source.op,
                     .dtype = instance.dtype,
                     .attributes = source.attributes,
                     .epilogue = source.epilogue};
  for (const auto& [name, spec] : source.inputs) {
    problem.inputs[name] = {instance.dtype, with_batch(*spec.shape, instance.batch), spec.strides};
    check_layout(name, problem.inputs[name]);
  }
  complete(problem);
  for (const auto& [name, spec] : source.outputs)
    apply_output_spec(problem, name, spec, instance.batch);
  return problem;
}

std::string problem_digest(const Instance& instance, const Problem& problem,
                           const Options& options) {
  std::string text = describe(problem);
  for (const auto& [name, spec] : instance.source->inputs) {
    const Fill fill = spec.fill.value_or(Fill());
    text += spec.data ? " " + digest({{name, *spec.data}})
                      : fmt::format(" {}({},{})", fill_names.at(static_cast<size_t>(fill.kind)),
                                    fill.first, fill.second);
  }
  for (const auto& [name, value] : options) text += fmt::format(" {}={}", name, value);
  return digest(text);
}

void fill_inputs(const Instance& instance, const Tensors& inputs) {
  for (const auto& input : inputs) {
    const TensorSpec& spec = instance.source->inputs.at(input.first);
    if (!spec.data) {
      fill_tensor(input.second, spec.fill.value_or(Fill()), instance.seed, input.first);
      continue;
    }
    for_each_block(input.second.count(), [&](const Indices& indices) {
      input.second.store(indices.front(), spec.data->gather(indices));
    });
  }
}

}  // namespace ulpgate
