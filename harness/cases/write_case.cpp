#include "cases/write_case.h"

#include <nlohmann/json.hpp>

#include "cases/suite.h"
#include "cases/sweep.h"
#include "problem/formula.h"

namespace ulpgate {
namespace {

using nlohmann::ordered_json;

void add_attributes(ordered_json& json, const Attributes& attributes) {
  for (const auto& attribute : attributes) {
    std::visit([&](const auto& value) { json["attrs"][attribute.first] = value; },
               attribute.second);
  }
}

ordered_json to_json(const Fill& fill) {
  const bool single = fill.kind == Fill::Kind::constant || fill.kind == Fill::Kind::special;
  return {{fill_names.at(static_cast<size_t>(fill.kind)),
           single ? json_real(fill.first) : ordered_json{fill.first, fill.second}}};
}

ordered_json to_json(const TensorSpec& spec, const std::string& file, bool is_input) {
  ordered_json json = ordered_json::object();
  if (spec.shape) {
    json["shape"] = ordered_json::array();
    for (const int64_t size : *spec.shape)
      json["shape"].push_back(size == batch_size_mark ? ordered_json("batch") : ordered_json(size));
  }
  if (spec.strides) json["strides"] = *spec.strides;
  for (const auto& [axis, text] : spec.swept_shape) json["shape"][axis] = text;
  for (const auto& [axis, text] : spec.swept_strides) json["strides"][axis] = text;
  if (spec.dtype) json["dtype"] = name_of(*spec.dtype);
  const auto& [scale, zero_point, block] = spec.quantisation;
  if (!scale.empty()) json["scale"] = scale;
  if (!zero_point.empty()) json["zero_point"] = zero_point;
  if (!block.empty()) json["block"] = block;
  for (const auto& [axis, text] : spec.swept_block) json["block"][axis] = text;
  if (spec.fill) json["fill"] = to_json(*spec.fill);
  if (!spec.alias.empty()) json["alias"] = spec.alias;
  if (!file.empty()) {
    json["file"] = file;
  } else if (spec.data && is_input) {
    json["values"] = ordered_json::array();
    for (int64_t i = 0; i < spec.data->count(); ++i)
      json["values"].push_back(json_real(spec.data->at(i)));
  }
  return json;
}

ordered_json to_json(const Tolerance& tolerance) {
  if (tolerance.kind == Tolerance::Kind::close)
    return {{"rtol", tolerance.rtol}, {"atol", tolerance.atol}};
  return tolerance.kind == Tolerance::Kind::ulps ? ordered_json{{"ulps", tolerance.ulps}}
                                                 : ordered_json{{"scale", tolerance.scale}};
}

void add_graph(ordered_json& json, const Graph& graph) {
  for (const GraphStep& step : graph.steps) {
    ordered_json& written = json["steps"].emplace_back(
        ordered_json{{"op", step.op}, {"inputs", step.inputs}, {"outputs", step.outputs}});
    add_attributes(written, step.attributes);
    if (step.formula) written["formula"] = step.formula->lines;
  }
  if (!graph.fallback.empty()) json["fallback"] = graph.fallback;
  if (const auto& training = graph.training) {
    json["train"] = {{"loss", training->loss},
                     {"parameters", training->parameters},
                     {"iterations", training->iterations},
                     {"rate", training->rate},
                     {"momentum", training->momentum},
                     {"micro_batches", training->micro_batches},
                     {"compare", training->compares_gradients ? "gradients" : "losses"}};
  }
}

ordered_json to_json(const Instance& instance, TensorFiles files) {
  const Case& source = *instance.source;
  ordered_json json = {{"name", source.name}};
  if (source.graph) {
    add_graph(json, *source.graph);
  } else {
    json["op"] = source.op;
    if (source.formula) json["formula"] = source.formula->lines;
  }
  Attributes fixed = source.attributes;
  for (const auto& swept : source.sweep) {
    if (is_swept_attribute(source, swept.first)) fixed.erase(swept.first);
    std::visit([&](const auto& value) { json["sweep"][swept.first].push_back(value); },
               swept.second);
  }
  add_attributes(json, fixed);
  if (instance.dtype != DType::f32) json["dtypes"] = name_of(instance.dtype);
  if (instance.batch) json["batch_sizes"] = *instance.batch;
  if (instance.seed != 1) json["seeds"] = instance.seed;
  json["inputs"] = ordered_json::object();
  for (const auto& [name, spec] : source.inputs)
    json["inputs"][name] = to_json(spec, spec.data ? files.inputs[name] : "", true);
  for (const auto& [name, spec] : source.outputs) json["outputs"][name] = to_json(spec, "", false);
  for (const auto& [name, file] : files.outputs) {
    // A file has one size, which "batch" or a swept name would contradict.
    const auto spec = source.outputs.find(name);
    if (!file.empty() && !source.graph &&
        (spec == source.outputs.end() ||
         (!spec->second.shape && spec->second.swept_strides.empty())))
      json["outputs"][name]["file"] = file;
  }
  for (const Step& step : source.epilogue) {
    ordered_json& written = json["epilogue"].emplace_back(ordered_json{{"op", step.op}});
    add_attributes(written, step.attributes);
    if (!step.input.empty()) written["input"] = step.input;
  }
  if (instance.settings->tolerance != Tolerance())
    json["tolerance"] = to_json(instance.settings->tolerance);
  if (instance.settings->arithmetic != Arithmetic())
    json["arithmetic"] = to_json(instance.settings->arithmetic);
  if (source.deterministic) json["deterministic"] = true;
  if (source.batch_invariant) json["batch_invariant"] = true;
  if (source.golden) json["golden"] = true;
  if (!source.options.empty()) json["options"] = source.options;
  return json;
}

}  // namespace

std::string render_case(const Instance& instance, const TensorFiles& files) {
  return json_line(to_json(instance, files));
}

std::string render_case_file(const Instance& instance, const TensorFiles& files) {
  const ordered_json json = to_json(instance, files);
  Words lines;
  for (const auto& member : json.items())
    lines.push_back(fmt::format("\"{}\": {}", member.key(), json_line(member.value())));
  return fmt::format("{{\"format\": {}, \"cases\": [\n  {{{}}}\n]}}\n", case_format,
                     join(lines, ",\n   "));
}

}  // namespace ulpgate
