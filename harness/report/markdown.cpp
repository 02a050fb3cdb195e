#include <algorithm>
#include <set>

#include "report/formats.h"
#include "report/wording.h"

namespace ulpgate {
namespace {

// GitHub refuses a comment of more than 65,536 characters.
constexpr size_t most_bytes = 60'000;
constexpr int64_t most_in_section = 25;

// In a code span nothing is markup, a link or a mention; only a table's bar needs care.
std::string code_cell(const std::string& text) {
  const std::string fence(std::ranges::count(text, '`') + 1, '`');
  return fmt::format("{0} {1} {0}", fence, join(split(clean_text(text), '|'), "\\|"));
}

std::string table(const Results& results) {
  std::set<Verdict> verdicts;
  std::map<std::string, std::map<Verdict, int64_t>> counts;
  std::map<std::string, std::map<Change, int64_t>> changes;
  for (const Result& result : results.results) {
    verdicts.insert(result.verdict);
    ++counts[result.platform][result.verdict];
    if (results.compared) ++changes[result.platform][result.change];
  }
  std::string text = "| platform | back end |";
  std::string rule = "|---|---|";
  for (const Verdict verdict : verdicts) {
    text += " " + name_of(verdict) + " |";
    rule += "--:|";
  }
  text += " baselines |\n" + rule + "---|\n";
  for (const auto& [key, platform] : results.platforms) {
    text += fmt::format("| {} | {} |", code_cell(key), code_cell(describe(platform)));
    for (const Verdict verdict : verdicts) text += " " + with_commas(counts[key][verdict]) + " |";
    Words states;
    for (const auto& [change, count] : changes[key])
      states.push_back(with_commas(count) + " " + name_of(change));
    text += " " + join(states, ", ") + " |\n";
  }
  return text;
}

// Indented, for no text can close such a block, as it could a fence.
std::string code_block(const Result& result, const Results& results) {
  const bool only_changed = result.verdict == Verdict::pass;
  return fmt::format("\n    {}  {}  {}\n        {}\n",
                     only_changed ? name_of(result.change) : name_of(result.verdict),
                     clean_text(result.id), clean_text(result.platform),
                     join(account(result, results), "\n        "));
}

template <class Belongs>
void add_section(std::string& text, const char* title, const Results& results, Belongs belongs) {
  int64_t found = 0;
  int64_t shown = 0;
  for (const Result& result : results.results) {
    if (!belongs(result)) continue;
    if (++found == 1) text += fmt::format("\n### {}\n", title);
    if (shown == most_in_section) continue;
    const std::string block = code_block(result, results);
    if (text.size() + block.size() > most_bytes) continue;
    text += block;
    ++shown;
  }
  if (shown < found) text += fmt::format("\n{} more not shown.\n", with_commas(found - shown));
}

}  // namespace

std::string render_markdown(const Results& results) {
  std::string text = fmt::format("## ulpgate {}\n\n{}", outcome(results), table(results));
  add_section(text, "Failures", results,
              [&](const Result& result) { return fails_run(result, results); });
  add_section(text, "Worth a look", results, [&](const Result& result) {
    return !fails_run(result, results) &&
           (result.change == Change::drift || result.change == Change::worse ||
            result.verdict == Verdict::inconclusive || result.verdict == Verdict::xpass);
  });
  return text;
}

}  // namespace ulpgate
