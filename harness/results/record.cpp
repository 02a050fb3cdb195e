#include "results/record.h"

#include <nlohmann/json.hpp>

#include "support/digits.h"

namespace ulpgate {
namespace {

constexpr int64_t sample_count = 4;

const std::map<std::string, std::vector<double> Record::*> number_lists = {
    {"samples", &Record::samples},
    {"losses", &Record::losses},
    {"reference_losses", &Record::reference_losses}};

const std::map<std::string, int64_t Record::*> counts = {{"unlimited", &Record::unlimited},
                                                         {"not_finite", &Record::not_finite}};

nlohmann::ordered_json to_json(const ErrorStats& error) {
  nlohmann::ordered_json json = {{"rms", json_real(error.rms)},
                                 {"max", json_real(error.max)},
                                 {"max_absolute", json_real(error.max_absolute)},
                                 {"values", error.values}};
  if (error.independent != error.values) json["independent"] = error.independent;
  return json;
}

ErrorStats read_error(const JsonNode& node) {
  return {node.at("values").integer(), node.at("rms").real(), node.at("max").real(),
          node.at("max_absolute").real(),
          node.find("independent").value_or(node.at("values")).integer()};
}

}  // namespace

ErrorStats for_record(ErrorStats error) {
  for (double* value : {&error.rms, &error.max, &error.max_absolute}) *value = to_digits(*value, 3);
  return error;
}

std::vector<double> sample_values(const Tensors& outputs) {
  const Tensor& output = outputs.begin()->second;
  const int64_t count = std::min(sample_count, output.count());
  std::vector<double> values;
  for (int64_t i = 0; i < count; ++i) {
    const int64_t index = i * (output.count() - 1) / std::max<int64_t>(count - 1, 1);
    values.push_back(as_printed(output.dtype(), output.at(index)));
  }
  return values;
}

nlohmann::ordered_json to_json(Verdict verdict, const Record& record) {
  nlohmann::ordered_json json = {{"verdict", name_of(verdict)}};
  const auto add_text = [&](const char* key, const std::string& text) {
    if (!text.empty()) json[key] = text;
  };
  if (record.error) json["error"] = to_json(*record.error);
  for (const auto& [output, error] : record.errors) json["errors"][output] = to_json(error);
  add_text("implementation", record.implementation);
  if (record.arithmetic != Arithmetic()) json["arithmetic"] = to_json(record.arithmetic);
  add_text("tolerance", record.tolerance);
  add_text("probe", record.probe);
  if (record.nondeterministic) json["nondeterministic"] = true;
  if (record.sampled) json["sampled"] = true;
  for (const auto& [key, count] : counts) {
    if (record.*count > 0) json[key] = record.*count;
  }
  if (record.admitted > 0) json["admitted"] = json_real(record.admitted);
  for (const auto& [key, list] : number_lists) {
    for (const double value : record.*list) json[key].push_back(json_real(value));
  }
  add_text("output_digest", record.output_digest);
  add_text("other_digest", record.other_digest);
  add_text("input_digest", record.input_digest);
  json["problem_digest"] = record.problem_digest;
  if (record.error) json["judge"] = record.judge;
  return json;
}

Verdict read_verdict(const JsonNode& node) {
  return static_cast<Verdict>(node.choice("verdict", verdict_names));
}

std::string optional_text(const JsonNode& parent, const std::string& key) {
  const auto node = parent.find(key);
  return node && !node->is_null() ? node->text() : "";
}

Words read_words(const JsonNode& parent, const std::string& key) {
  Words words;
  if (const auto list = parent.find(key)) {
    for (const JsonNode& item : list->items()) words.push_back(item.text());
  }
  return words;
}

Record read_record(const JsonNode& node) {
  Record record = {.implementation = optional_text(node, "implementation"),
                   .tolerance = optional_text(node, "tolerance"),
                   .probe = optional_text(node, "probe"),
                   .output_digest = optional_text(node, "output_digest"),
                   .other_digest = optional_text(node, "other_digest"),
                   .input_digest = optional_text(node, "input_digest"),
                   .problem_digest = node.at("problem_digest").text()};
  if (const auto error = node.find("error")) {
    record.error = read_error(*error);
    record.judge = node.at("judge").integer();
  }
  if (const auto errors = node.find("errors")) {
    for (const auto& [output, error] : errors->members()) record.errors[output] = read_error(error);
  }
  for (const auto& [key, count] : counts) {
    if (const auto number = node.find(key)) record.*count = number->integer();
  }
  if (const auto share = node.find("admitted")) record.admitted = share->real();
  if (const auto arithmetic = node.find("arithmetic"))
    record.arithmetic = read_arithmetic(*arithmetic);
  if (const auto flag = node.find("nondeterministic")) record.nondeterministic = flag->flag();
  if (const auto flag = node.find("sampled")) record.sampled = flag->flag();
  for (const auto& [key, list] : number_lists) {
    if (!node.find(key)) continue;
    for (const JsonNode& item : node.at(key).items()) (record.*list).push_back(item.real());
  }
  return record;
}

nlohmann::ordered_json to_json(const BaselineLine& line) {
  nlohmann::ordered_json json = to_json(line.verdict, line.record);
  for (const auto& [output, rms] : line.best) json["best"][output] = json_real(rms);
  if (line.accepted) json["accepted"] = *line.accepted;
  return json;
}

BaselineLine read_line(const JsonNode& node) {
  BaselineLine line = {read_verdict(node.at("verdict")), read_record(node)};
  if (const auto best = node.find("best")) {
    for (const auto& [output, rms] : best->members()) line.best[output] = rms.real();
  }
  if (const auto reason = node.find("accepted")) line.accepted = reason->text();
  return line;
}

}  // namespace ulpgate
