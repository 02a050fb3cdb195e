#include "results/file.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <fstream>
#include <nlohmann/json.hpp>

#include "results/picture.h"
#include "tensor/npy.h"

namespace ulpgate {
namespace {

using nlohmann::ordered_json;

constexpr int64_t max_results_bytes = int64_t{2} << 30;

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
  return node.locating_errors([&] { return parse_npy(bytes, any_untyped); });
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
  json["gated"] = result.gated;
  if (result.unsupported) json["unsupported"] = true;
  if (result.unguarded) json["unguarded"] = true;
  for (const double limit : result.loss_limits) json["loss_limits"].push_back(json_real(limit));
  if (result.judged == Verdict::flaky)
    json["replay"] = {{"workers", result.effort.workers}, {"repeats", result.effort.calls}};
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
  if (result.stored) json["stored"] = to_json(*result.stored);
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
  const auto gated = node.find("gated");
  result.gated =
      gated ? gated->flag() : result.change != Change::added && result.change != Change::stale;
  if (const auto flag = node.find("unsupported")) result.unsupported = flag->flag();
  if (const auto flag = node.find("unguarded")) result.unguarded = flag->flag();
  if (const auto limits = node.find("loss_limits")) {
    for (const JsonNode& limit : limits->items()) result.loss_limits.push_back(limit.real());
  }
  if (const auto replay = node.find("replay"))
    result.effort = {replay->at("workers").integer(1, INT32_MAX),
                     replay->at("repeats").integer(1, INT32_MAX)};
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
    result.stored = read_line(*stored);
    result.stored->record.golden = read_tensors(node, "stored_golden");
  }
  if (const auto picture = node.find("picture")) result.picture = read_picture(*picture);
  result.record.golden = read_tensors(node, "golden");
  return result;
}

ordered_json to_json(const Platform& platform) {
  ordered_json json = {{"name", platform.name},
                       {"backend", platform.backend},
                       {"version", platform.version},
                       {"variant", platform.variant},
                       {"fingerprint", to_json(platform.fingerprint)}};
  for (const auto& [key, text] :
       {std::pair("named_variant", platform.named_variant),
        std::pair("emulated_cpu", platform.emulated_cpu),
        std::pair("plugin_hash", platform.plugin_hash), std::pair("commit", platform.commit)}) {
    if (!text.empty()) json[key] = text;
  }
  return json;
}

Platform read_platform(const JsonNode& node) {
  Platform platform = {node.at("name").text(),
                       node.at("backend").text(),
                       node.at("version").text(),
                       node.at("variant").text(),
                       read_fingerprint(node.at("fingerprint")),
                       optional_text(node, "named_variant"),
                       optional_text(node, "emulated_cpu"),
                       optional_text(node, "plugin_hash"),
                       optional_text(node, "commit")};
  if (!is_plain_name(platform.name))
    node.at("name").reject("this is no name for a platform's folder");
  return platform;
}

}  // namespace

std::string render_head(const Results& results) {
  ordered_json head = {{"format", results_format},
                       {"shard", {{"index", results.shard.index}, {"count", results.shard.count}}},
                       {"strict", results.strict},
                       {"fail_on", results.fail_on},
                       {"compared", results.compared},
                       {"interrupted", results.interrupted}};
  if (results.trials)
    head.update({{"trials", results.trials->trials}, {"failed_trials", results.trials->failures}});
  ordered_json platforms = ordered_json::object();
  for (const auto& [key, platform] : results.platforms) platforms[key] = to_json(platform);
  ordered_json missing = ordered_json::array();
  for (const MissingLine& line : results.missing)
    missing.push_back(
        {{"id", line.id}, {"platform", line.platform}, {"baseline_file", line.baseline_file}});
  std::string text = json_line(head);
  text.pop_back();
  return fmt::format("{},\n\"platforms\":{},\n\"missing\":{},\n\"results\":[", text,
                     json_line(platforms), json_line(missing));
}

std::string render_result(const Result& result, const Platform& platform, bool first) {
  return (first ? "\n" : ",\n") + json_line(to_json(result, platform));
}

void write_results(const Results& results, const PutText& put) {
  put(render_head(results));
  // They stand apart, so that the results of two runs can be compared as they are.
  std::string seconds;
  for (const Result& result : results.results) {
    put(render_result(result, results.platforms.at(result.platform), seconds.empty()));
    seconds += fmt::format("{}{:.4f}", seconds.empty() ? "" : ",", result.seconds);
  }
  put("\n],\n\"seconds\":[" + seconds + "]}\n");
}

std::string render_results(const Results& results) {
  std::string text;
  write_results(results, [&](std::string_view part) { text += part; });
  return text;
}

bool is_results_file(const Path& path) {
  std::string start(32, ' ');
  std::ifstream(path).read(start.data(), std::ssize(start));
  return glob_match(R"({"format":*,"shard":*)", start);
}

Results read_results(const Path& path) {
  return results_in(JsonNode::read(path, max_results_bytes));
}

Results results_in(const JsonNode& root) {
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
  results.fail_on = read_words(root, "fail_on");
  if (const auto trials = root.find("trials")) {
    const auto failed = root.find("failed_trials");
    results.trials = {failed ? failed->integer() : 0, trials->integer()};
  }
  if (const auto missing = root.find("missing")) {
    for (const JsonNode& line : missing->items())
      results.missing.push_back({keys[line.at("platform").choice("platform", keys)],
                                 line.at("baseline_file").text(), line.at("id").text()});
  }
  const auto times = root.find("seconds");
  const std::vector<JsonNode> seconds = times ? times->items() : std::vector<JsonNode>();
  for (const JsonNode& node : root.at("results").items()) {
    Result result = read_result(node, keys);
    if (const size_t i = results.results.size(); i < seconds.size())
      result.seconds = seconds[i].number();
    results.results.push_back(std::move(result));
  }
  return results;
}

bool is_in_bundle(const Path& file) {
  return file.filename() == "result.json" && exists(file) &&
         exists(file.parent_path() / "case.json");
}

std::vector<Path> results_files(const Words& paths) {
  if (paths.empty()) reject("name the results files, which `run --json` writes, or their folder");
  std::vector<Path> files;
  for (const std::string& path : paths) {
    std::vector<Path> found = {path};
    if (const Path inside = Path(path) / "result.json"; is_in_bundle(inside)) {
      found = {inside};
    } else if (std::filesystem::is_directory(path)) {
      found = json_files_below(path);
      std::erase_if(found, [](const Path& file) {
        return file.filename() == "case.json" && is_in_bundle(file.parent_path() / "result.json");
      });
    }
    if (found.empty()) reject("{}: there are no results files in it", printable(path));
    files.insert(files.end(), found.begin(), found.end());
  }
  return files;
}

}  // namespace ulpgate
