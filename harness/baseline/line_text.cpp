#include "baseline/line_text.h"

#include <nlohmann/json.hpp>

#include "tensor/digest.h"

namespace ulpgate {
namespace {

using nlohmann::ordered_json;

constexpr size_t longest_line = 199;  // before its comma

constexpr std::array digests = {&Record::problem_digest, &Record::input_digest,
                                &Record::output_digest, &Record::other_digest};
constexpr std::array texts = {std::pair("kernel", &Record::implementation),
                              std::pair("probe", &Record::probe),
                              std::pair("tolerance", &Record::tolerance)};
constexpr std::array flags = {std::pair("nondeterministic", &Record::nondeterministic),
                              std::pair("sampled", &Record::sampled)};
constexpr std::array counts = {std::pair("unlimited", &Record::unlimited),
                               std::pair("not_finite", &Record::not_finite)};

ordered_json to_list(const ErrorStats& error) {
  ordered_json list = {json_real(error.rms), json_real(error.max), json_real(error.max_absolute),
                       error.values};
  if (error.independent != error.values) list.push_back(error.independent);
  return list;
}

ErrorStats from_list(const JsonNode& node) {
  const std::vector<JsonNode> items = node.items();
  if (items.size() < 4) node.reject("expected the rms, two largest errors and a count");
  return {items[3].integer(), items[0].real(), items[1].real(), items[2].real(),
          items.back().integer()};
}

// Objects that are small enough to be dealt out among lines. What a reviewer needs comes first.
std::vector<ordered_json> parts_of(const BaselineLine& line) {
  const Record& record = line.record;
  std::vector<ordered_json> parts;
  const auto part = [&](const char* key) -> ordered_json& { return parts.emplace_back()[key]; };
  if (line.verdict != Verdict::pass) part("verdict") = name_of(line.verdict);
  if (record.error) part("error") = to_list(*record.error);
  if (line.accepted) part("accepted") = *line.accepted;
  for (const auto& [output, rms] : line.best)
    (output.empty() ? part("best") : part("bests")[output]) = json_real(rms);
  if (record.arithmetic != Arithmetic()) part("arithmetic") = to_json(record.arithmetic);
  for (const auto& [key, text] : texts) {
    if (!(record.*text).empty()) part(key) = record.*text;
  }
  for (const auto& [key, flag] : flags) {
    if (record.*flag) part(key) = true;
  }
  for (const auto& [key, count] : counts) {
    if (record.*count > 0) part(key) = record.*count;
  }
  if (record.admitted > 0) part("admitted") = json_real(record.admitted);
  if (record.judge != 1) part("judge") = record.judge;
  if (!record.golden.empty()) part("golden") = names_in(record.golden);
  for (const auto& [output, error] : record.errors) part("errors")[output] = to_list(error);
  for (size_t i = 0; i < std::min(record.losses.size(), record.reference_losses.size()); ++i)
    part("losses")[std::to_string(i + 1)] = {json_real(record.losses[i]),
                                             json_real(record.reference_losses[i])};
  return parts;
}

struct LineReader {
  BaselineLine line = {Verdict::pass, {.judge = 1}};
  Words golden = {};
  // By the iteration's number as text, so the shorter comes first.
  std::map<std::pair<size_t, std::string>, std::pair<double, double>> losses = {};

  void add(const JsonNode& node) {
    Record& record = line.record;
    for (const auto& [key, value] : node.members()) {
      if (key == "verdict") line.verdict = read_verdict(value);
      if (key == "error") record.error = from_list(value);
      if (key == "accepted") line.accepted = value.text();
      if (key == "best") line.best[""] = value.real();
      if (key == "arithmetic") record.arithmetic = read_arithmetic(value);
      if (key == "admitted") record.admitted = value.real();
      if (key == "judge") record.judge = value.integer();
      if (key == "golden") golden = read_words(node, key);
      if (key == "bests" || key == "errors" || key == "losses") add_members(key, value);
    }
    for (const auto& [key, text] : texts) {
      if (const auto value = node.find(key)) record.*text = value->text();
    }
    for (const auto& [key, flag] : flags) {
      if (const auto value = node.find(key)) record.*flag = value->flag();
    }
    for (const auto& [key, count] : counts) {
      if (const auto value = node.find(key)) record.*count = value->integer();
    }
  }

  void add_members(const std::string& key, const JsonNode& node) {
    for (const auto& [name, value] : node.members()) {
      if (key == "bests") line.best[name] = value.real();
      if (key == "errors") line.record.errors[name] = from_list(value);
      if (key != "losses") continue;
      const std::vector<JsonNode> pair = value.items();
      if (pair.size() != 2) value.reject("expected a loss and the f64 run's");
      losses[{name.size(), name}] = {pair[0].real(), pair[1].real()};
    }
  }
};

}  // namespace

Words render_line(const std::string& id, const Words& machines, int64_t revision,
                  const BaselineLine& line) {
  Words all_digests;
  for (const auto field : digests) all_digests.push_back(line.record.*field);
  std::string joined = join(all_digests, " ");
  joined.erase(joined.find_last_not_of(' ') + 1);
  const auto first_line = [&](ordered_json json) {
    return json["digests"] = joined, json_line(json);
  };

  ordered_json head = {{"id", id}};
  if (!machines.empty()) head["on"] = machines;
  if (revision > 0) head["rev"] = revision;
  const std::vector<ordered_json> parts = parts_of(line);
  ordered_json whole = head;
  for (auto part = parts.begin(); part != parts.end() && first_line(whole).size() <= longest_line;
       ++part)
    whole.merge_patch(*part);
  if (parts.empty() || first_line(whole).size() <= longest_line) return {first_line(whole)};

  const std::string key = digest(id + joined + json_line(parts)).substr(0, 10);
  head["more"] = key;
  std::vector<ordered_json> lines = {head};
  for (const ordered_json& part : parts) {
    ordered_json longer = lines.back();
    longer.merge_patch(part);
    if ((lines.size() == 1 ? first_line(longer) : " " + json_line(longer)).size() > longest_line)
      lines.push_back({{"of", key}});
    lines.back().merge_patch(part);
  }
  Words text = {first_line(lines.front())};
  for (size_t i = 1; i < lines.size(); ++i) text.push_back(" " + json_line(lines[i]));
  return text;
}

BaselineLine parse_line(const JsonNode& node, const FurtherLines& further,
                        const GoldenReader& golden) {
  LineReader reader;
  reader.add(node);
  if (const auto key = node.find("more")) {
    auto [next, end] = further.equal_range(key->text());
    if (next == end) key->reject("the lines that continue this one are gone");
    for (; next != end; ++next) reader.add(next->second);
  }
  Record& record = reader.line.record;
  const Words words = split(node.at("digests").text(), ' ');
  for (size_t i = 0; i < std::min(words.size(), digests.size()); ++i)
    record.*digests.at(i) = words[i];
  for (const auto& [iteration, pair] : reader.losses) {
    record.losses.push_back(pair.first);
    record.reference_losses.push_back(pair.second);
  }
  record.golden = golden(record.output_digest, reader.golden);
  return std::move(reader.line);
}

}  // namespace ulpgate
