#include "report/baseline_diff.h"

#include <algorithm>

#include "report/baselines.h"
#include "report/markdown_text.h"

namespace ulpgate {
namespace {

using State = LineDiff::State;
using Counts = std::map<State, int64_t>;

constexpr size_t most_lines_in_section = 50;

std::string detail_of(const LineDiff& line, const BaselineDiff& diff) {
  Words parts;
  if (line.state == State::gone || line.state == State::added)
    parts.push_back("only in " + (line.state == State::gone ? diff.from : diff.to));
  if (!line.old_id.empty()) parts.push_back("was " + line.old_id);
  if (line.before) {
    // What differs between the machines is said once, not on each line.
    BaselineLine now = *line.now;
    now.fingerprint = line.before->fingerprint;
    parts.push_back(explain(*line.before, now,
                            line.state == State::stale   ? Change::stale
                            : line.state == State::worse ? Change::worse
                                                         : Change::drift));
  }
  if (line.forgets_best) parts.emplace_back("its best error is no longer stored");
  if (!line.cpus.empty()) parts.push_back("on " + join(line.cpus, " and "));
  if (line.state == State::worse && line.now->accepted)
    parts.push_back(line.now->accepted->empty() ? "accepted with no reason"
                                                : "accepted: " + *line.now->accepted);
  std::erase(parts, "");
  return join(parts, "; ");
}

std::string machine_changes(const PlatformDiff& platform) {
  Words parts;
  for (const Difference& difference : platform.differences) parts.push_back(describe(difference));
  for (const std::string& model : platform.new_machines)
    parts.push_back("newly recorded on " + model);
  return join(parts, "; ");
}

void add_counts(Counts& counts, const PlatformDiff& platform) {
  for (const LineDiff& line : platform.lines) ++counts[line.state];
}

// By name.
std::string describe(const Counts& counts) {
  std::map<std::string, int64_t> named;
  for (const auto& [state, count] : counts) named[name_of(state)] = count;
  return named.empty() ? "no lines" : in_counts(named, std::identity());
}

}  // namespace

Words describe(const BaselineDiff& diff) {
  Words lines;
  Counts total;
  for (const PlatformDiff& platform : diff.platforms) {
    add_counts(total, platform);
    Words own;
    for (const LineDiff& line : platform.lines) {
      if (line.state != State::same)
        own.push_back(
            fmt::format("{:5}  {}  {}", name_of(line.state), line.id, detail_of(line, diff)));
    }
    if (std::string changes = machine_changes(platform); !changes.empty())
      own.push_back(std::move(changes));
    if (!own.empty() && !platform.platform.empty()) lines.push_back(platform.platform);
    for (const std::string& line : own)
      lines.push_back((platform.platform.empty() ? "" : "  ") + line);
  }
  lines.push_back(fmt::format("{} -> {}: {}", diff.from, diff.to, describe(total)));
  return lines;
}

std::string render_markdown(const BaselineDiff& diff) {
  std::string text = fmt::format(
      "## Baselines\n\nFrom {} to {}.\n\n| platform | lines | machines and versions "
      "|\n|---|---|---|\n",
      code_cell(diff.from), code_cell(diff.to));
  std::map<State, std::vector<Words>> entries;
  for (const PlatformDiff& platform : diff.platforms) {
    Counts counts;
    add_counts(counts, platform);
    const std::string changes = machine_changes(platform);
    text += fmt::format("| {} | {} | {} |\n",
                        code_cell(platform.platform.empty() ? diff.to : platform.platform),
                        describe(counts), changes.empty() ? "" : code_cell(changes));
    for (const LineDiff& line : platform.lines) {
      if (line.state != State::same)
        entries[line.state].push_back(
            {fmt::format("{}  {}  {}", line.id, platform.platform, detail_of(line, diff))});
    }
  }
  const Words titles = {"Worse",        "Gone", "Drift: other bits, and no loss shown",
                        "Edited cases", "New",  "Renamed"};
  for (const auto& [state, lines] : entries)
    add_section(text, titles.at(static_cast<size_t>(state)), lines, most_lines_in_section);
  return text;
}

}  // namespace ulpgate
