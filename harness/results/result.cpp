#include "results/result.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <fstream>
#include <nlohmann/json.hpp>

#include "tensor/npy.h"

namespace ulpgate {
namespace {

using nlohmann::ordered_json;

constexpr int64_t max_results_bytes = int64_t{2} << 30;

ordered_json to_json(const ErrorPicture& picture) {
  ordered_json map = ordered_json::array();
  for (const std::vector<double>& line : picture.map) {
    ordered_json& cells = map.emplace_back(ordered_json::array());
    for (const double z : line) cells.push_back(json_real(for_record({.max = z}).max));
  }
  return {{"output", picture.output},
          {"map", map},
          {"bucket_ends", ErrorPicture::bucket_ends},
          {"histogram", picture.histogram}};
}

ErrorPicture read_picture(const JsonNode& node) {
  ErrorPicture picture = {node.at("output").text(), {}, {}};
  for (const JsonNode& line : node.at("map").items()) {
    picture.map.emplace_back();
    for (const JsonNode& cell : line.items()) picture.map.back().push_back(cell.real());
  }
  for (const JsonNode& count : node.at("histogram").items())
    picture.histogram.push_back(count.integer());
  return picture;
}

ordered_json to_json(const Finding& finding) {
  ordered_json json = {{"check", name_of(finding.check)}, {"verdict", name_of(finding.verdict)}};
  if (!finding.output.empty()) json["output"] = finding.output;
  if (finding.step) json["step"] = finding.step->label;
  return json;
}

Finding read_finding(const JsonNode& node) {
  Finding finding = {static_cast<Check>(node.at("check").choice("check", check_names)),
                     read_verdict(node.at("verdict")), optional_text(node, "output")};
  if (const auto step = node.find("step"))
    finding.step = std::make_shared<StepPlace>(StepPlace{.label = step->text()});
  return finding;
}

// A tensor travels as its .npy file in hexadecimal, so that every bit arrives.
std::string to_hex(const Tensor& tensor) {
  std::string text;
  for (const char byte : to_npy(tensor))
    fmt::format_to(std::back_inserter(text), "{:02x}", static_cast<uint8_t>(byte));
  return text;
}

Tensor from_hex(const JsonNode& node) {
  const std::string text = node.text();
  std::string bytes;
  for (const char* pair = text.data(); pair + 1 < text.data() + text.size(); pair += 2) {
    uint8_t byte = 0;
    if (std::from_chars(pair, pair + 2, byte, 16).ptr != pair + 2)
      node.reject("expected hexadecimal digits");
    bytes += static_cast<char>(byte);
  }
  return node.locating_errors([&] { return parse_npy(bytes); });
}

ordered_json to_json(const Result& result, const Platform& platform) {
  ordered_json json = {{"id", result.id},
                       {"case", result.case_name},
                       {"backend", platform.backend},
                       {"variant", platform.variant},
                       {"platform", result.platform},
                       {"verdict", nullptr},
                       {"baseline", name_of(result.change)},
                       {"message", join(result.message, "\n")},
                       {"input_digest", nullptr},
                       {"output_digest", nullptr},
                       {"sampled", false}};
  json.update(to_json(result.judged, result.record));
  json["judged"] = json["verdict"];
  json["verdict"] = name_of(result.verdict);
  json["reused"] = result.reused;
  json["checks"] = result.checks;
  for (const Finding& finding : result.findings) json["findings"].push_back(to_json(finding));
  if (!result.steps_by_backend.empty()) json["steps_by_backend"] = result.steps_by_backend;
  json["file"] = result.file;
  json["line"] = result.line;
  json["baseline_file"] = result.baseline_file;
  if (!result.explanation.empty()) json["change"] = result.explanation;
  if (!result.rules.empty()) json["rules"] = result.rules;
  if (!result.repro.empty()) json["repro"] = result.repro;
  if (!result.source.empty()) json["source"] = result.source;
  if (!result.bundle.empty()) json["bundle"] = result.bundle;
  if (!result.bundle_error.empty()) json["bundle_error"] = result.bundle_error;
  if (const auto& rate = result.rate) {
    json["rate"] = {
        {"failures", rate->failures}, {"trials", rate->trials}, {"interval", rate->interval()}};
    json["depends_on"] = result.depends_on;
  }
  if (!result.ran_before.empty()) json["ran_before"] = result.ran_before;
  if (result.stored) json["stored"] = to_json(result.stored->verdict, result.stored->record);
  if (result.picture) json["picture"] = to_json(*result.picture);
  for (const auto& [name, output] : result.record.golden) json["golden"][name] = to_hex(output);
  for (const auto& [name, output] :
       result.stored&& result.change == Change::worse ? result.stored->record.golden : Tensors())
    json["stored_golden"][name] = to_hex(output);
  return json;
}

Tensors read_tensors(const JsonNode& node, const std::string& key) {
  Tensors tensors;
  if (const auto found = node.find(key)) {
    for (const auto& [name, tensor] : found->members()) tensors.emplace(name, from_hex(tensor));
  }
  return tensors;
}

std::string read_baseline_file(const JsonNode& node) {
  std::string path = node.text();
  const auto escapes = [](const std::string& part) {
    return part.empty() || part == "." || part == ".." || part.find('\0') != std::string::npos;
  };
  if (std::ranges::any_of(split(path, '/'), escapes)) {
    node.reject("this is no path below a platform's folder");
  }
  return path;
}

Result read_result(const JsonNode& node, const Words& platforms) {
  Result result;
  result.id = node.at("id").text();
  result.case_name = node.at("case").text();
  result.file = node.at("file").text();
  result.line = node.at("line").integer();
  result.baseline_file = read_baseline_file(node.at("baseline_file"));
  result.platform = platforms[node.at("platform").choice("platform", platforms)];
  result.verdict = read_verdict(node.at("verdict"));
  if (const std::string message = node.at("message").text(); !message.empty()) {
    result.message = split(message, '\n');
  }
  result.change = static_cast<Change>(node.at("baseline").choice("state", change_names));
  result.explanation = optional_text(node, "change");
  result.rules = read_words(node, "rules");
  result.repro = optional_text(node, "repro");
  result.source = optional_text(node, "source");
  result.bundle = optional_text(node, "bundle");
  if (const auto rate = node.find("rate"))
    result.rate = {rate->at("failures").integer(), rate->at("trials").integer()};
  result.depends_on = read_words(node, "depends_on");
  result.reused = node.at("reused").flag();
  result.ran_before = read_words(node, "ran_before");
  result.bundle_error = optional_text(node, "bundle_error");
  result.checks = read_words(node, "checks");
  if (const auto findings = node.find("findings")) {
    for (const JsonNode& finding : findings->items()) result.findings.add(read_finding(finding));
  }
  if (const auto steps = node.find("steps_by_backend")) {
    for (const auto& member : steps->members())
      result.steps_by_backend[member.first] = read_words(*steps, member.first);
  }
  result.judged = read_verdict(node.at("judged"));
  result.record = read_record(node);
  if (const auto stored = node.find("stored")) {
    result.stored = {read_verdict(stored->at("verdict")), read_record(*stored)};
    result.stored->record.golden = read_tensors(node, "stored_golden");
  }
  if (const auto picture = node.find("picture")) result.picture = read_picture(*picture);
  result.record.golden = read_tensors(node, "golden");
  return result;
}

Platform read_platform(const JsonNode& node) {
  Platform platform = {node.at("name").text(),
                       node.at("backend").text(),
                       node.at("version").text(),
                       node.at("variant").text(),
                       read_fingerprint(node.at("fingerprint")),
                       optional_text(node, "named_variant"),
                       optional_text(node, "emulated_cpu")};
  if (!is_plain_name(platform.name))
    node.at("name").reject("this is no name for a platform's folder");
  return platform;
}

}  // namespace

std::pair<double, double> Rate::interval() const {
  if (trials == 0) return {0, 1};
  constexpr double z2 = 1.96 * 1.96;
  const auto n = static_cast<double>(trials);
  const auto k = static_cast<double>(failures);
  const double reach = std::sqrt(z2 * (k * (n - k) / n + z2 / 4));
  return {failures == 0 ? 0 : (k + z2 / 2 - reach) / (n + z2),
          failures == trials ? 1 : (k + z2 / 2 + reach) / (n + z2)};
}

bool fails_run(const Result& result, const Policy& policy) {
  if (is_wrong(result.verdict) || result.verdict == Verdict::regressed) return true;
  return policy.strict &&
         (result.verdict == Verdict::inconclusive || result.verdict == Verdict::xpass ||
          (policy.compared && result.change != Change::same));
}

bool ran_nothing(const Results& results) {
  // Release 0.1 did not write a hunt's trials.
  if (!results.compared && results.results.empty()) return results.trials == 0;
  return results.shard.count == 1 &&
         std::ranges::count(results.results, Verdict::skip, &Result::verdict) ==
             std::ssize(results.results);
}

std::string render_head(const Results& results) {
  ordered_json platforms = ordered_json::object();
  for (const auto& [key, platform] : results.platforms) {
    platforms[key] = {{"name", platform.name},
                      {"backend", platform.backend},
                      {"version", platform.version},
                      {"variant", platform.variant},
                      {"fingerprint", to_json(platform.fingerprint)}};
    if (!platform.named_variant.empty()) platforms[key]["named_variant"] = platform.named_variant;
    if (!platform.emulated_cpu.empty()) platforms[key]["emulated_cpu"] = platform.emulated_cpu;
  }
  return fmt::format(
      "{{\"format\":{},\"shard\":{{\"index\":{},\"count\":{}}},\"strict\":{},\"compared\":{},"
      "\"interrupted\":{},{}\n"
      "\"platforms\":{},\n\"results\":[",
      results_format, results.shard.index, results.shard.count, results.strict, results.compared,
      results.interrupted, results.trials ? fmt::format("\"trials\":{},", *results.trials) : "",
      json_line(platforms));
}

std::string render_result(const Result& result, const Platform& platform, bool first) {
  return (first ? "\n" : ",\n") + json_line(to_json(result, platform));
}

std::string render_results(const Results& results) {
  std::string text = render_head(results);
  for (const Result& result : results.results)
    text += render_result(result, results.platforms.at(result.platform),
                          &result == results.results.data());
  return text.append(results_tail);
}

bool is_results_file(const Path& path) {
  std::string start(32, ' ');
  std::ifstream(path).read(start.data(), std::ssize(start));
  return glob_match(R"({"format":*,"shard":*)", start);
}

Results read_results(const Path& path) {
  const JsonNode root = JsonNode::read(path, max_results_bytes);
  root.require_format(results_format);
  if (!root.find("results")) root.reject("this is not a results file, which `run --json` writes");
  Results results;
  Words keys;
  for (const auto& [key, node] : root.at("platforms").members()) {
    results.platforms[key] = read_platform(node);
    keys.push_back(key);
  }
  results.shard.count = root.at("shard").at("count").integer(1);
  results.shard.index = root.at("shard").at("index").integer(1, results.shard.count);
  results.strict = root.at("strict").flag();
  results.compared = root.at("compared").flag();
  results.interrupted = root.at("interrupted").flag();
  if (const auto trials = root.find("trials")) results.trials = trials->integer();
  for (const JsonNode& node : root.at("results").items())
    results.results.push_back(read_result(node, keys));
  return results;
}

}  // namespace ulpgate
