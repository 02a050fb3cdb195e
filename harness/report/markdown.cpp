#include <algorithm>
#include <set>

#include "report/formats.h"
#include "report/markdown_text.h"
#include "report/wording.h"

namespace ulpgate {
namespace {

constexpr size_t most_in_section = 25;
constexpr size_t most_alike_named = 5;

std::string table(const Results& results) {
  std::set<Verdict> verdicts;
  std::map<std::string, std::map<Verdict, int64_t>> counts;
  std::map<std::string, std::map<Change, int64_t>> changes;
  std::map<std::string, int64_t> unsupported;
  for (const Result& result : results.results) {
    if (result.unsupported) {
      ++unsupported[result.platform];
      continue;
    }
    verdicts.insert(result.verdict);
    ++counts[result.platform][result.verdict];
    if (results.compared && has_baseline_state(result)) ++changes[result.platform][result.change];
  }
  std::string text = "| platform | back end |";
  std::string rule = "|---|---|";
  for (const Verdict verdict : verdicts) {
    text += " " + name_of(verdict) + " |";
    rule += "--:|";
  }
  text += " baselines |\n" + rule + "---|\n";
  for (const auto& [key, platform] : results.platforms) {
    text +=
        fmt::format("| {} | {}{} |", code_cell(key), code_cell(describe(platform)),
                    unsupported.contains(key) ? " lacks " + with_commas(unsupported.at(key)) : "");
    for (const Verdict verdict : verdicts) text += " " + with_commas(counts[key][verdict]) + " |";
    text += " " + in_counts(changes[key], [](Change each) { return name_of(each); }) + " |\n";
  }
  return text;
}

// Failures probably have one cause if they are of one kernel, and read the same but for their
// numbers and their worst values.
std::string likeness_of(const Result& result, const Results& results) {
  Words parts = {results.platforms.at(result.platform).backend, result.record.implementation,
                 name_of(result.verdict), failed_gate(result, results)};
  for (const Finding& finding : result.findings)
    parts.push_back(name_of(finding.check) + finding.output);
  for (std::string line : result.message) {
    if (line.starts_with(' ') || line.starts_with("worst") || line.starts_with("the smallest"))
      continue;
    std::erase_if(line, [](unsigned char c) { return std::isalpha(c) == 0; });
    parts.push_back(std::move(line));
  }
  return join(parts, "\n");
}

std::string title_of(const Result& result) {
  return fmt::format(
      "{}  {}  {}",
      result.verdict == Verdict::pass ? name_of(result.change) : name_of(result.verdict), result.id,
      result.platform);
}

// The first of each kind in full.
std::vector<Words> failures(const Results& results) {
  std::vector<std::vector<Result>> kinds;
  std::map<std::string, size_t> places;
  for (const Result& result : results.results) {
    if (!fails_run(result, results)) continue;
    const auto [place, is_new] = places.emplace(likeness_of(result, results), kinds.size());
    (is_new ? kinds.emplace_back() : kinds[place->second]).push_back(result);
  }
  std::vector<Words> entries;
  for (const auto& kind : kinds) {
    Words& lines = entries.emplace_back(account(kind.front(), results));
    lines.insert(lines.begin(), title_of(kind.front()));
    if (kind.size() > 1)
      lines.push_back(fmt::format("and {} more like it:", with_commas(std::ssize(kind) - 1)));
    for (size_t i = 1; i < std::min(kind.size(), most_alike_named + 1); ++i)
      lines.push_back(fmt::format("  {}  {}", kind[i].id, kind[i].platform));
    if (kind.size() > most_alike_named + 1) lines.emplace_back("  ...");
  }
  return entries;
}

// Of those that fail nothing, a line each.
template <class Belongs>
std::vector<Words> notes(const Results& results, Belongs belongs) {
  std::vector<Words> entries;
  for (const Result& result : results.results) {
    if (fails_run(result, results) || !belongs(result)) continue;
    const std::string& detail = result.explanation.empty() && !result.message.empty()
                                    ? result.message.front()
                                    : result.explanation;
    entries.push_back({title_of(result) + "  " + detail});
  }
  return entries;
}

}  // namespace

std::string render_markdown(const Results& results) {
  std::string text = fmt::format("## ulpgate {}\n\n{}", outcome(results), table(results));
  if (const std::string note = ungated_note(results); !note.empty()) text += "\n" + note + ".\n";
  const auto add = [&](const std::string& title, const std::vector<Words>& entries) {
    add_section(text, title, entries, most_in_section);
  };
  add("Failures", failures(results));
  std::vector<Words> missing;
  missing.reserve(results.missing.size());
  for (const MissingLine& line : results.missing) missing.push_back({describe(line)});
  add("Missing: stored, and no case produces them", missing);
  add("Worse than a baseline, and not failing",
      notes(results, [](const Result& result) { return result.change == Change::worse; }));
  add("Inconclusive, or expected to fail", notes(results, [](const Result& result) {
        return result.verdict == Verdict::inconclusive || result.verdict == Verdict::xpass;
      }));
  add("Drift: other bits, and no loss shown",
      notes(results, [](const Result& result) { return result.change == Change::drift; }));
  return text;
}

}  // namespace ulpgate
