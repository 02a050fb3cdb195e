#include "report/baselines.h"

#include <fmt/format.h>

#include "report/one_finding.h"

namespace ulpgate {

std::string describe(const Difference& difference) {
  const auto or_none = [](const std::string& value) { return value.empty() ? "none" : value; };
  return fmt::format("{} {} -> {}", difference.key, or_none(difference.before),
                     or_none(difference.now));
}

std::string explain(const BaselineLine& stored, const BaselineLine& now, Change change) {
  if (change == Change::same) return "";
  if (change == Change::stale) return "the case was edited since the baseline was recorded";
  Words parts;
  for (const Difference& difference : differences(*stored.fingerprint, *now.fingerprint))
    parts.push_back(describe(difference));
  const auto add = [&](const char* what, const std::string& from, const std::string& to) {
    if (from != to && !from.empty() && !to.empty())
      parts.push_back(describe(Difference{what, from, to}));
  };
  const Record& before = stored.record;
  const Record& after = now.record;
  add("verdict", name_of(stored.verdict), name_of(now.verdict));
  add("kernel", before.implementation, after.implementation);
  if (before.error && after.error) {
    add("arithmetic", describe(before.arithmetic), describe(after.arithmetic));
    parts.push_back(fmt::format("error {:.2g} -> {:.2g}", before.error->rms, after.error->rms));
  }
  for (const AccuracyChange& it : accuracy_changes(stored, after)) {
    if (it.output.empty() && stored.best.contains(""))
      parts.push_back(fmt::format("best {:.2g}", it.best));
    if (!it.has_doubled()) continue;
    if (!it.output.empty())
      parts.push_back(fmt::format("{} {:.2g} -> {:.2g}", it.output, it.best, it.now));
    if (change != Change::worse)
      parts.push_back(fmt::format("with {} that may be chance, which more rows or seeds would tell",
                                  counted(it.independent, "independent error")));
  }
  return join(parts, "; ");
}

std::string explain(const LineChange& change, const std::string& way_to_accept) {
  using Refusal = LineChange::Refusal;
  const std::string way_out = "; " + way_to_accept + " records it";
  switch (change.refusal) {
    case Refusal::wrong:
      return "its verdict is " +
             name_of(is_wrong(change.now->verdict) ? change.now->verdict : Verdict::fail);
    case Refusal::other_golden:
      return "it differs from the golden output" + way_out;
    case Refusal::emulated:
      return "it was emulated, and this platform is a GPU's";
    case Refusal::worse:
      return fmt::format("{} ({}){}",
                         change.losses.empty() ? "it is worse than the baseline"
                                               : lines_of(change.losses.front()).front(),
                         explain(*change.before, *change.now, change.change), way_out);
    case Refusal::none:
      break;
  }
  Words parts;
  if (!change.old_name.empty()) parts.push_back("was " + change.old_name);
  if (change.before)
    parts.push_back(name_of(change.change) + ": " +
                    explain(*change.before, *change.now, change.change));
  return join(parts, "; ");
}

void show_changes(const std::vector<LineChange>& changes, const UpdateOptions& options, bool all,
                  Console& console) {
  using Kind = LineChange::Kind;
  constexpr int64_t most_lines_shown = 20;
  const Words names = {"unchanged", "added", "changed", "renamed", "removed", "refused"};
  std::map<Kind, int64_t> counts;
  for (const LineChange& change : changes) {
    const bool refused = change.kind == Kind::refused;
    const bool few = ++counts[change.kind] <= most_lines_shown;
    if (change.kind == Kind::unchanged || !(few || refused || all)) continue;
    const std::string detail =
        explain(change, options.test_files.empty() ? "--accept-regressions --reason TEXT"
                                                   : "--ulpgate-accept-regressions REASON");
    console.line(fmt::format("{}  {}  {}{}",
                             console.paint(names[static_cast<size_t>(change.kind)],
                                           refused ? Colour::red : Colour::yellow),
                             change.platform, printable(change.id),
                             detail.empty() ? "" : "  " + printable(detail)));
  }
  const auto name = [&](auto kind) { return names[static_cast<size_t>(kind)]; };
  console.line(fmt::format("{}: {}{}", printable(options.folder.string()),
                           counts.empty() ? "no lines" : in_counts(counts, name),
                           options.dry_run ? " (a dry run: nothing was written)" : ""));
}

}  // namespace ulpgate
