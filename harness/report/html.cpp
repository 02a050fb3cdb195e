// The page is page/page.html with its style, its scripts and the results written into it.
#include <nlohmann/json.hpp>

#include "cases/instance.h"
#include "embedded.h"
#include "judge/score.h"
#include "report/formats.h"
#include "report/wording.h"
#include "results/picture.h"

namespace ulpgate {
namespace {

using nlohmann::ordered_json;

ordered_json details(const Result& result, const Policy& policy) {
  const bool failing = fails_run(result, policy);
  ordered_json json = {{"lines", details_of(result)}};
  if (std::string reason = gate_reason(result, policy); !reason.empty()) json["reason"] = reason;
  if (!result.record.implementation.empty())
    json["kernel"] = shown_line(result.record.implementation);
  if (result.unsupported) json["unsupported"] = true;
  for (const double limit : result.loss_limits) json["loss_limits"].push_back(json_real(limit));
  if (!result.repro.empty()) json["repro"] = result.repro;
  // Most results are plain passes, whose records would only make the page large.
  if (failing || result.stored || !result.record.losses.empty())
    json["now"] = to_json(result.judged, result.record);
  if (result.stored) json["stored"] = to_json(*result.stored);
  if (const auto& picture = result.picture) json["picture"] = to_json(*picture);
  return json;
}

ordered_json page_data(const Results& results) {
  ordered_json platforms = ordered_json::array();
  std::map<std::string, size_t> platform_numbers;
  for (const auto& [key, platform] : results.platforms) {
    platform_numbers[key] = platforms.size();
    platforms.push_back(
        {{"key", key}, {"summary", describe(platform)}, {"facts", fingerprint_facts(platform)}});
  }
  ordered_json cases = ordered_json::array();
  ordered_json rows = ordered_json::array();
  // Runs may spell a file's path differently, but not its baseline's.
  std::map<std::pair<std::string, std::string>, size_t> case_numbers;
  const auto case_number = [&](const std::string& file, const std::string& name,
                               const std::string& place) {
    const auto [number, is_new] = case_numbers.emplace(std::pair(file, name), cases.size());
    if (is_new) cases.push_back({{"name", clean_text(name)}, {"place", place}});
    return number->second;
  };
  for (const Result& result : results.results) {
    rows.push_back({result.id,
                    case_number(result.baseline_file, result.case_name,
                                fmt::format("{}:{}", result.file, result.line)),
                    platform_numbers.at(result.platform), name_of(result.verdict),
                    results.compared && has_baseline_state(result) ? name_of(result.change) : "",
                    fails_run(result, results), details(result, results)});
  }
  for (const MissingLine& line : results.missing) {
    rows.push_back({line.id,
                    case_number(line.baseline_file, case_name_in(line.id), line.baseline_file),
                    platform_numbers.at(line.platform), "", "missing", fails_on_missing(results),
                    ordered_json{{"lines", Words{missing_note(results)}}}});
  }
  return {{"outcome", outcome(results)},
          {"note", ungated_note(results)},
          {"limit", z_limit},
          {"platforms", std::move(platforms)},
          {"cases", std::move(cases)},
          {"results", std::move(rows)}};
}

}  // namespace

std::string render_html(const Results& results) {
  // Without a "<", no text can end the element that holds it.
  const std::string data = join(split(json_line(page_data(results)), '<'), "\\u003c");
  return fmt::format(fmt::runtime(embedded.at("page.html")),
                     fmt::arg("style", embedded.at("page.css")), fmt::arg("data", data),
                     fmt::arg("script", embedded.at("charts.js") + embedded.at("details.js") +
                                            embedded.at("page.js")));
}

}  // namespace ulpgate
