// The page is page/page.html with its style, its scripts and the results written into it.
#include <nlohmann/json.hpp>

#include "embedded.h"
#include "judge/score.h"
#include "report/formats.h"
#include "report/wording.h"
#include "results/picture.h"

namespace ulpgate {
namespace {

using nlohmann::ordered_json;

ordered_json details(const Result& result, bool failing) {
  ordered_json json = {{"lines", details_of(result)}};
  if (!result.repro.empty()) json["repro"] = result.repro;
  // Most results are plain passes, whose records would only make the page large.
  if (failing || result.stored || !result.record.losses.empty())
    json["now"] = to_json(result.judged, result.record);
  if (result.stored) json["stored"] = to_json(result.stored->verdict, result.stored->record);
  if (const auto& picture = result.picture) json.update(to_json(*picture));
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
  std::map<std::pair<std::string, std::string>, size_t> case_numbers;
  for (const Result& result : results.results) {
    const auto [number, is_new] =
        case_numbers.emplace(std::pair(result.file, result.case_name), cases.size());
    if (is_new) {
      cases.push_back({{"name", clean_text(result.case_name)},
                       {"place", fmt::format("{}:{}", result.file, result.line)}});
    }
    const bool failing = fails_run(result, results);
    rows.push_back({result.id, number->second, platform_numbers.at(result.platform),
                    name_of(result.verdict), results.compared ? name_of(result.change) : "",
                    failing, details(result, failing)});
  }
  return {{"outcome", outcome(results)},
          {"limit", z_limit},
          {"bucket_ends", ErrorPicture::bucket_ends},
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
                     fmt::arg("script", embedded.at("charts.js") + embedded.at("page.js")));
}

}  // namespace ulpgate
