#include "report/wording.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "report/terminal.h"

namespace ulpgate {

std::string clean_text(const std::string& text) {
  if (std::ranges::all_of(text, [](char c) { return c >= ' ' && c <= '~'; })) return text;
  std::string clean = nlohmann::ordered_json::parse(json_line(printable(text)));
  for (const char* forbidden : {"\uFFFE", "\uFFFF"}) {
    for (size_t at = 0; (at = clean.find(forbidden, at)) != std::string::npos;)
      clean.replace(at, 3, "\uFFFD");
  }
  return clean;
}

std::string headline(const Result& result, const Policy& policy) {
  if (fails_run(result, policy) && !fails_run(result, {policy.strict, false})) {
    return fmt::format("baseline {}: --strict requires the same bits as a stored baseline",
                       name_of(result.change));
  }
  return name_of(result.verdict) +
         (result.message.empty() ? "" : ": " + clean_text(result.message.front()));
}

Words findings(const Result& result) {
  Words lines = result.message;
  if (const auto& error = result.record.error) {
    lines.push_back(fmt::format("error  rms {:g}, largest {:g} times the expected noise",
                                error->rms, error->max));
  }
  if (result.rate) lines.push_back("rate  " + describe(*result.rate));
  if (!result.explanation.empty()) lines.push_back("baseline  " + result.explanation);
  for (const std::string& rule : result.rules)
    lines.push_back(fmt::format("{}:{}, {}", result.file, result.line, rule));
  if (!result.bundle.empty()) lines.push_back("bundle  " + result.bundle);
  std::ranges::transform(lines, lines.begin(), clean_text);
  return lines;
}

Words account(const Result& result, const Results& results) {
  Words lines = findings(result);
  lines.insert(lines.begin(), clean_text("on " + describe(results.platforms.at(result.platform),
                                                          result.record.implementation)));
  if (!result.repro.empty()) lines.push_back("repro  " + clean_text(result.repro));
  return lines;
}

std::map<std::string, std::string> fingerprint_facts(const Platform& platform) {
  std::map<std::string, std::string> facts;
  for (const auto* part : {&platform.fingerprint.hardware, &platform.fingerprint.versions}) {
    for (const auto& [name, value] : *part) facts[clean_text(name)] = clean_text(value);
  }
  return facts;
}

std::string outcome(const Results& results) {
  const std::string total = counted(std::ssize(results.results), "result");
  const int64_t failing = std::ranges::count_if(
      results.results, [&](const Result& result) { return fails_run(result, results); });
  const int64_t skipped = std::ranges::count(results.results, Verdict::skip, &Result::verdict);
  if (results.interrupted) return "INTERRUPTED after " + total;
  if (failing > 0) return fmt::format("FAILED: {} of {}", with_commas(failing), total);
  return (skipped > 0 && skipped == std::ssize(results.results) ? "NOTHING RAN: " : "OK: ") + total;
}

}  // namespace ulpgate
