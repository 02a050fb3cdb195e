#include "report/wording.h"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

namespace ulpgate {
namespace {

// A plugin's message can be of any length, and XML parsers refuse a text of 10 MB.
constexpr size_t longest_line = 10'000;
constexpr size_t most_message_lines = 100;

}  // namespace

std::string clean_text(const std::string& text) {
  if (std::ranges::all_of(text, [](char c) { return c >= ' ' && c <= '~'; })) return text;
  std::string clean = nlohmann::ordered_json::parse(json_line(printable(text)));
  for (const char* forbidden : {"\uFFFE", "\uFFFF"}) {
    for (size_t at = 0; (at = clean.find(forbidden, at)) != std::string::npos;)
      clean.replace(at, 3, "\uFFFD");
  }
  return clean;
}

std::string shown_line(const std::string& text) {
  if (text.size() <= longest_line) return clean_text(text);
  return clean_text(fmt::format("{}... ({} more)", cut(text, longest_line),
                                counted(std::ssize(text) - int64_t{longest_line}, "byte")));
}

std::string describe(const Platform& platform, const std::string& implementation) {
  const Fingerprint& fingerprint = platform.fingerprint;
  Words parts = {platform.backend + (platform.version.empty() ? "" : " " + platform.version)};
  if (!implementation.empty()) parts.push_back(implementation);
  if (!platform.emulated_cpu.empty()) parts.push_back(platform.emulated_cpu);
  if (!fingerprint.get("emulated").empty())
    parts.push_back(fingerprint.get("emulated") == platform.backend &&
                            !fingerprint.get("gpu").empty()
                        ? "emulated"
                        : "emulated by " + fingerprint.get("emulated"));
  if (!fingerprint.get("gpu_model").empty()) {
    parts.push_back(fingerprint.get("gpu_model"));
  } else if (!fingerprint.hardware.empty()) {
    if (implementation.empty()) parts.push_back(fingerprint.get("isa"));
    const std::string threads = fingerprint.get("threads");
    parts.push_back(threads + (threads == "1" ? " thread" : " threads"));
  }
  return printable(join(parts, ", "));
}

std::string describe(const Rate& rate, std::string_view unit) {
  const auto percent = [](double share) {
    return share >= 0.1 ? fmt::format("{:.0f}%", 100 * share) : fmt::format("{:.2g}%", 100 * share);
  };
  const auto [low, high] = rate.interval();
  const double share =
      static_cast<double>(rate.failures) / static_cast<double>(std::max<int64_t>(rate.trials, 1));
  return fmt::format("{} of {} failed: {} (95% interval {} to {})", with_commas(rate.failures),
                     counted(rate.trials, unit), percent(share), percent(low), percent(high));
}

std::string gate_reason(const Result& result, const Policy& policy) {
  const std::string gate = failed_gate(result, policy);
  if (gate.empty()) return "";
  return fmt::format("{}{}: {} fails the run on that",
                     gate == name_of(result.verdict) ? "" : "baseline ", gate,
                     policy.strict ? "--strict" : "--fail-on " + gate);
}

std::string headline(const Result& result, const Policy& policy) {
  if (failed_gate(result, policy) == name_of(result.change)) return gate_reason(result, policy);
  return name_of(result.verdict) +
         (result.message.empty() ? "" : ": " + shown_line(result.message.front()));
}

Words details_of(const Result& result, WithError with_error) {
  Words lines = result.message;
  if (lines.size() > most_message_lines) {
    lines.resize(most_message_lines);
    lines.emplace_back("...; the results file has the whole message");
  }
  if (const auto& error = result.record.error; error && with_error == WithError::yes) {
    lines.push_back(fmt::format("error  rms {:g}, largest {:g} times the expected noise",
                                error->rms, error->max));
  }
  if (with_error == WithError::yes && !result.record.errors.empty()) {
    Words outputs;
    for (const auto& [output, error] : result.record.errors)
      outputs.push_back(fmt::format("{} {:g}", output, error.rms));
    lines.push_back("       rms of " + join(outputs, ", "));
  }
  for (const auto& [title, losses] : {std::pair("loss   ", &result.record.losses),
                                      std::pair("in f64 ", &result.record.reference_losses)}) {
    Words numbers;
    for (const double loss : *losses) numbers.push_back(fmt::format("{:.8g}", loss));
    if (numbers.size() > 12)
      numbers.insert(numbers.erase(numbers.begin() + 6, numbers.end() - 6), "...");
    if (!numbers.empty()) lines.push_back(title + join(numbers, " "));
  }
  if (result.rate) {
    const bool of_calls = result.verdict == Verdict::flaky && result.depends_on.empty();
    lines.push_back("rate   " + describe(*result.rate, of_calls ? "call" : "trial"));
  }
  if (!result.explanation.empty()) lines.push_back("baseline  " + result.explanation);
  for (const std::string& rule : result.rules)
    lines.push_back(fmt::format("{}:{}, {}", result.file, result.line, rule));
  if (!result.bundle.empty()) lines.push_back("bundle " + result.bundle);
  if (!result.bundle_error.empty()) lines.push_back("no bundle: " + result.bundle_error);
  std::ranges::transform(lines, lines.begin(), shown_line);
  return lines;
}

Words account(const Result& result, const Results& results) {
  Words lines = details_of(result);
  if (std::string reason = gate_reason(result, results); !reason.empty())
    lines.push_back(std::move(reason));
  lines.insert(lines.begin(), shown_line("on " + describe(results.platforms.at(result.platform),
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

std::string describe(const MissingLine& line) {
  return clean_text(fmt::format("{} on {}, in {}", line.id, line.platform, line.baseline_file));
}

std::string missing_note(const Results& results) {
  return fmt::format(
      "no case produces {} any more; if that is intended, `baseline prune` removes {}",
      counted(std::ssize(results.missing), "stored line"),
      results.missing.size() == 1 ? "it" : "them");
}

std::string ungated_note(const Results& results) {
  const int64_t count = results.compared ? std::ranges::count_if(results.results, is_ungated) : 0;
  if (count == 0) return "";
  const int64_t worse = std::ranges::count_if(results.results, [](const Result& result) {
    return is_ungated(result) && result.change == Change::worse;
  });
  return fmt::format(
      "not gated: {} with no baseline from this machine{}", counted(count, "result"),
      worse > 0 ? fmt::format(", {} worse than another machine's", with_commas(worse)) : "");
}

std::pair<std::string, Colour> state_of(const Results& results) {
  if (results.interrupted) return {"INTERRUPTED", Colour::yellow};
  if (count_failing(results) > 0 || fails_on_missing(results)) return {"FAILED", Colour::red};
  if (ran_nothing(results)) return {"NOTHING RAN", Colour::yellow};
  return {"OK", Colour::green};
}

std::string outcome(const Results& results) {
  const int64_t failing = count_failing(results);
  const std::string state = state_of(results).first;
  if (results.trials)
    return fmt::format("{}: {}; {}", state, counted(failing, "finding"), describe(*results.trials));
  const std::string total =
      counted(std::ranges::count(results.results, false, &Result::unsupported), "result");
  if (results.interrupted) return state + " after " + total;
  return fmt::format(
      "{}: {}{}{}", state, failing > 0 ? with_commas(failing) + " of " : "", total,
      results.missing.empty() ? "" : ", " + counted(std::ssize(results.missing), "missing line"));
}

}  // namespace ulpgate
