#include "report/terminal.h"

#include <fmt/format.h>

#include <algorithm>

#include "report/one_finding.h"
#include "report/variants.h"
#include "report/wording.h"

namespace ulpgate {
namespace {

constexpr std::string_view indent = "      ";
// A library upgrade changes most bits, and the failures must not drown in that.
constexpr int64_t most_notes = 10;
constexpr size_t most_skip_reasons = 12;

Colour colour_of(Verdict verdict) {
  if (is_wrong(verdict) || verdict == Verdict::regressed) return Colour::red;
  if (verdict == Verdict::pass) return Colour::green;
  return verdict == Verdict::skip || verdict == Verdict::xfail ? Colour::faint : Colour::yellow;
}

std::string in_capitals(std::string text) {
  std::ranges::transform(text, text.begin(), [](unsigned char c) { return std::toupper(c); });
  return text;
}

// Worth a few lines, though it fails nothing.
bool is_notable(const Result& result) {
  return result.change == Change::drift || result.change == Change::worse ||
         (result.verdict == Verdict::pass && !result.message.empty() &&
          result.message != Words{unguarded_line});
}

// Another architecture's library may lack all that was asked of it.
Words idle_cpus(const Results& results) {
  std::map<std::string, bool> ran_on;
  for (const Result& result : results.results)
    ran_on[results.platforms.at(result.platform).emulated_cpu] |= result.verdict != Verdict::skip;
  Words idle;
  for (const auto& [cpu, ran] : ran_on) {
    if (!ran) idle.push_back(cpu.empty() ? "native" : printable(cpu));
  }
  return ran_on.size() > 1 ? idle : Words();
}

}  // namespace

void TerminalReport::start(const Policy& policy, std::map<std::string, Platform> platforms,
                           int64_t total) {
  policy_ = policy;
  platforms_ = std::move(platforms);
  total_ = total;
  console_.status(fmt::format("[0/{}]", total_));
}

void TerminalReport::show_all(const Results& results) {
  start(results, results.platforms, std::ssize(results.results));
  start_.reset();
  for (const Result& result : results.results) add(result);
  finish(results);
}

std::string TerminalReport::describe_counts(const Counts& counts) const {
  Words parts;
  for (const auto& [verdict, count] : counts) {
    parts.push_back(
        console_.paint(with_commas(count) + " " + name_of(verdict), colour_of(verdict)));
  }
  return join(parts, ", ");
}

void TerminalReport::end_file() {
  if (in_file_.empty()) return;
  console_.line(fmt::format("  {}: {}", printable(file_), describe_counts(in_file_)));
  in_file_.clear();
}

void TerminalReport::show(const Result& result) {
  const auto detail = [&](const std::string& text) { console_.line(std::string(indent) + text); };
  const bool failing = fails_run(result, policy_);
  const bool only_changed = result.verdict == Verdict::pass && result.change != Change::same &&
                            (failing || result.change != Change::added);
  const std::string label = only_changed ? name_of(result.change) : name_of(result.verdict);
  const Colour colour = failing        ? Colour::red
                        : only_changed ? Colour::yellow
                                       : colour_of(result.verdict);
  console_.line(
      fmt::format("{}  {}   {}",
                  console_.paint(fmt::format("{:4}", failing ? in_capitals(label) : label), colour),
                  console_.paint(printable(result.id), Colour::bold),
                  describe(platforms_.at(result.platform), result.record.implementation)));
  for (const std::string& line :
       details_of(result, options_.verbose && !failing ? WithError::yes : WithError::no))
    detail(line);
  if (const std::string reason = gate_reason(result, policy_); !reason.empty()) detail(reason);
  if (failing && !result.repro.empty()) detail("repro  " + printable(result.repro));
}

void TerminalReport::add(const Result& result) {
  if (result.platform != platform_ || result.file != file_) end_file();
  const Platform& platform = platforms_.at(result.platform);
  if (result.platform != platform_ && !platform.fingerprint.hardware.empty()) {
    console_.line(fmt::format("{}   {}", console_.paint(printable(result.platform), Colour::bold),
                              describe(platform)));
  }
  platform_ = result.platform;
  file_ = result.file;
  ++done_;
  if (result.unsupported && !fails_run(result, policy_)) {
    ++left_out_;
    ++unsupported_[platform.backend][join(result.message, "; ")];
    if (options_.verbose) show(result);
    return;
  }
  ++in_file_[result.verdict];
  ++verdicts_[result.verdict];
  if (has_baseline_state(result)) ++changes_[result.change];
  const bool failing = fails_run(result, policy_);
  failing_ += failing ? 1 : 0;
  nondeterministic_ += result.record.nondeterministic ? 1 : 0;
  unguarded_ += result.unguarded ? 1 : 0;
  sampled_ += result.record.sampled ? 1 : 0;
  if (result.verdict == Verdict::skip)
    ++skip_reasons_[platform.backend + ": " + join(result.message, "; ")];

  if (failing || options_.verbose || colour_of(result.verdict) == Colour::yellow ||
      (is_notable(result) && ++notes_ <= most_notes)) {
    show(result);
  }
  if (Clock::now() - last_status_ > std::chrono::milliseconds(50)) {
    last_status_ = Clock::now();
    console_.status(fmt::format("[{}/{}] {}{}", done_, total_,
                                failing_ > 0 ? fmt::format("{} failing  ", failing_) : "",
                                result.id));
  }
}

void TerminalReport::summarise_skips(bool none_ran) {
  Words lacking;
  for (const auto& [backend, reasons] : unsupported_) {
    int64_t total = 0;
    for (const auto& [reason, count] : reasons) {
      total += count;
      if (none_ran || options_.verbose)
        skip_reasons_[fmt::format("{}: {}", backend, reason)] += count;
    }
    lacking.push_back(fmt::format("{} on {}{}", with_commas(total), backend,
                                  reasons.size() == 1 ? " (" + reasons.begin()->first + ")" : ""));
  }
  if (!lacking.empty() && !none_ran && !options_.verbose)
    console_.line(
        printable("unsupported, so not run: " + join(lacking, ", ") + "; --verbose lists them"));
  if (skip_reasons_.empty()) return;
  std::vector<std::pair<std::string, int64_t>> reasons(skip_reasons_.begin(), skip_reasons_.end());
  std::ranges::stable_sort(reasons, [](auto& a, auto& b) { return a.second > b.second; });
  const size_t shown =
      options_.verbose ? reasons.size() : std::min(reasons.size(), most_skip_reasons);
  console_.line("skipped:");
  for (size_t i = 0; i < shown; ++i) {
    console_.line(
        fmt::format("{:>6}  {}", with_commas(reasons[i].second), printable(reasons[i].first)));
  }
  if (shown < reasons.size()) {
    console_.line(
        fmt::format("        and {}; --verbose shows all",
                    counted(std::ssize(reasons) - static_cast<int64_t>(shown), "other reason")));
  }
}

void TerminalReport::show_missing(const Results& results) {
  const bool failing = fails_on_missing(results);
  int64_t shown = 0;
  for (const MissingLine& line : results.missing) {
    if (++shown > most_notes && !options_.verbose) break;
    console_.line(fmt::format(
        "{}  {}",
        console_.paint(failing ? "MISSING" : "missing", failing ? Colour::red : Colour::yellow),
        printable(describe(line))));
  }
  if (shown > 0) console_.line(std::string(indent) + missing_note(results));
}

void TerminalReport::summarise_baselines(const Results& results) {
  Words parts;
  for (const auto& [change, count] : changes_)
    parts.push_back(with_commas(count) + " " + name_of(change));
  if (!results.missing.empty())
    parts.push_back(with_commas(std::ssize(results.missing)) + " missing");
  if (parts.empty()) return;
  const std::string ungated = options_.recording ? "" : ungated_note(results);
  const bool all_same = changes_.size() == changes_.count(Change::same);
  console_.line(fmt::format("baselines: {}{}", join(parts, ", "),
                            (all_same && ungated.empty()) || failing_ > 0 || options_.recording ||
                                    changes_.contains(Change::worse)
                                ? ""
                                : " (`baseline update` records them)"));
  if (!ungated.empty()) console_.line(ungated);
  if (!options_.absent_baselines.empty()) {
    console_.line(fmt::format("{}  there are no baselines in {}, so no regression can be found",
                              console_.paint("WARNING", Colour::yellow),
                              printable(options_.absent_baselines)));
  }
}

void TerminalReport::finish(const Results& results) {
  const bool interrupted = results.interrupted;
  end_file();
  console_.line("");
  if (notes_ > most_notes) {
    console_.line(fmt::format("{} not shown; --verbose shows all",
                              counted(notes_ - most_notes, "more note")));
  }
  const bool none_ran = ran_nothing(results);
  show_missing(results);
  summarise_skips(none_ran);
  const Words groups = policy_.compared ? compare_platforms(results) : Words();
  if (!groups.empty()) console_.line("platforms, against the first:");
  for (const std::string& group : groups) console_.line("  " + printable(group));
  if (nondeterministic_ > 0)
    console_.line("nondeterministic: " + counted(nondeterministic_, "result"));
  if (sampled_ > 0) console_.line("sampled: " + counted(sampled_, "result"));
  if (unguarded_ > 0)
    console_.line(fmt::format("{}: {}", counted(unguarded_, "result"), unguarded_line));
  if (policy_.compared) summarise_baselines(results);
  if (const Words idle = idle_cpus(results); !idle.empty() && !none_ran)
    console_.line(console_.paint("WARNING", Colour::yellow) + "  nothing ran on --cpu " +
                  join(idle, ","));
  const auto [state, colour] = state_of(results);
  const std::string elapsed =
      start_ ? fmt::format(" in {:.1f} s",
                           std::chrono::duration<double>(Clock::now() - *start_).count())
             : "";
  console_.line(fmt::format("{}  {}{}{}{}{}", console_.paint(state, colour),
                            interrupted ? with_commas(done_ - left_out_) + " of " : "",
                            counted(total_ - left_out_, "result"), elapsed,
                            done_ > left_out_ ? ": " : "", describe_counts(verdicts_)));
}

}  // namespace ulpgate
