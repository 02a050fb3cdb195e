#include "report/margins.h"

#include <fmt/format.h>

#include <algorithm>

#include "judge/score.h"
#include "report/wording.h"

namespace ulpgate {
namespace {

constexpr size_t most_shown = 5;

template <class Key>
std::string counts_by(const Results& results, Key Result::*key) {
  std::map<Key, int64_t> counts;
  for (const Result& result : results.results) ++counts[result.*key];
  return in_counts(counts, [](Key each) { return name_of(each); });
}

double share_of_limit(const ErrorStats& error) {
  return std::max(error.max / z_limit,
                  error.rms / rms_limit(std::max<int64_t>(error.independent, 1)));
}

}  // namespace

Words margins(const Results& results) {
  if (results.results.empty()) return {"nothing was checked"};
  Words lines = {fmt::format("{}: {}", counted(std::ssize(results.results), "result"),
                             counts_by(results, &Result::verdict))};
  if (std::ranges::any_of(results.results,
                          [](const Result& each) { return each.change != Change::added; })) {
    lines.push_back("baselines: " + counts_by(results, &Result::change));
    if (std::string note = ungated_note(results); !note.empty()) lines.push_back(std::move(note));
  }
  std::multimap<double, Result, std::greater<>> nearest;
  int64_t weak = 0;
  for (const Result& result : results.results) {
    if (result.verdict != Verdict::pass || !result.record.error) continue;
    nearest.emplace(share_of_limit(*result.record.error), result);
    if (nearest.size() > most_shown) nearest.erase(std::prev(nearest.end()));
    if (!result.message.empty() && ++weak <= int64_t{most_shown})
      lines.push_back(shown_line(result.case_name + ": " + result.message.front()));
  }
  if (weak > int64_t{most_shown})
    lines.push_back(fmt::format("and {} with such a note", counted(weak - most_shown, "other")));
  if (nearest.empty()) return lines;
  lines.emplace_back("margins, with the errors in units of the expected noise:");
  lines.emplace_back("  of limit     rms  largest");
  for (const auto& [share, result] : nearest) {
    const ErrorStats error = result.record.error.value_or(ErrorStats());
    lines.push_back(fmt::format("  {:7.0f}% {:7.3g} {:8.3g}  {}", 100 * share, error.rms, error.max,
                                shown_line(result.case_name)));
  }
  return lines;
}

}  // namespace ulpgate
