#include "results/record.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

namespace ulpgate {
namespace {

constexpr int64_t sample_count = 4;
// Below this rms, a doubling is of no consequence.
constexpr double smallest_regressed_error = 0.1;

const std::map<std::string, std::vector<double> Record::*> number_lists = {
    {"samples", &Record::samples},
    {"losses", &Record::losses},
    {"reference_losses", &Record::reference_losses}};

double from_text(const std::string& text) { return std::strtod(text.c_str(), nullptr); }

}  // namespace

ErrorStats for_record(ErrorStats error) {
  for (double* value : {&error.rms, &error.max, &error.max_absolute}) {
    *value = from_text(fmt::format("{:.3g}", *value));
  }
  return error;
}

std::vector<double> sample_values(const Tensors& outputs) {
  const Tensor& output = outputs.begin()->second;
  const int64_t count = std::min(sample_count, output.count());
  std::vector<double> values;
  for (int64_t i = 0; i < count; ++i) {
    const int64_t index = i * (output.count() - 1) / std::max<int64_t>(count - 1, 1);
    values.push_back(from_text(format_value(output.dtype(), output.at(index))));
  }
  return values;
}

nlohmann::ordered_json to_json(const Record& record) {
  nlohmann::ordered_json json = {{"verdict", name_of(record.verdict)}};
  const auto add_text = [&](const char* key, const std::string& text) {
    if (!text.empty()) json[key] = text;
  };
  if (const auto& error = record.error) {
    json["error"] = {{"rms", json_real(error->rms)},
                     {"max", json_real(error->max)},
                     {"max_absolute", json_real(error->max_absolute)},
                     {"values", error->values}};
  }
  add_text("implementation", record.implementation);
  if (record.arithmetic != Arithmetic()) json["arithmetic"] = to_json(record.arithmetic);
  add_text("tolerance", record.tolerance);
  add_text("probe", record.probe);
  if (record.nondeterministic) json["nondeterministic"] = true;
  if (record.sampled) json["sampled"] = true;
  for (const auto& [key, list] : number_lists) {
    for (const double value : record.*list) json[key].push_back(json_real(value));
  }
  add_text("output_digest", record.output_digest);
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

Record read_record(const JsonNode& node, const std::string& verdict_key) {
  Record record = {.verdict = read_verdict(node.at(verdict_key)),
                   .implementation = optional_text(node, "implementation"),
                   .tolerance = optional_text(node, "tolerance"),
                   .probe = optional_text(node, "probe"),
                   .output_digest = optional_text(node, "output_digest"),
                   .input_digest = optional_text(node, "input_digest"),
                   .problem_digest = node.at("problem_digest").text()};
  if (const auto error = node.find("error")) {
    record.error = {error->at("values").integer(), error->at("rms").real(), error->at("max").real(),
                    error->at("max_absolute").real()};
    record.judge = node.at("judge").integer();
  }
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

// Errors from another version of the judge are in another unit.
bool less_accurate(const Record& before, const Record& now) {
  return before.error && now.error && before.judge == now.judge &&
         now.error->values >= fewest_comparable_values && now.error->rms > 2 * before.error->rms &&
         now.error->rms > smallest_regressed_error;
}

}  // namespace ulpgate
