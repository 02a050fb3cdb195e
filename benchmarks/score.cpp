#include "score.h"

#include <fmt/format.h>

#include <algorithm>

namespace ulpgate {
namespace {

// ulpgate's come first.
Words checks_of(const Tallies& total) {
  Words checks;
  for (const auto& entry : total.correct.objections) checks.push_back(entry.first);
  std::stable_partition(checks.begin(), checks.end(),
                        [](auto& check) { return check.starts_with(ulpgate_check); });
  return checks;
}

int64_t total_of(const Counts& counts) {
  int64_t total = 0;
  for (const auto& entry : counts) total += entry.second;
  return total;
}

double percent_of(const std::map<std::string, Words>& listed, const Counts& runs) {
  double count = 0;
  for (const auto& entry : listed) count += static_cast<double>(entry.second.size());
  return 100 * count / static_cast<double>(std::max<int64_t>(total_of(runs), 1));
}

void merge_lists(std::map<std::string, Words>& lists, const std::map<std::string, Words>& more) {
  for (const auto& [fault, cases] : more)
    std::ranges::copy(cases, std::back_inserter(lists[fault]));
}

void print_checks(const Tallies& total, const AdviceScore& advice) {
  fmt::print(
      "| check | false alarms in {} correct runs | caught of {} faulty runs | of {} down to {} "
      "times | advice hides, of {} bugs | right declaration, of {} roundings "
      "|\n|---|--:|--:|--:|--:|--:|\n",
      with_commas(total.correct.runs), with_commas(total.faulty.runs),
      with_commas(total.with_faint.runs), faint_ratio, with_commas(total_of(advice.bugs)),
      with_commas(total_of(advice.roundings)));
  for (const std::string& check : checks_of(total)) {
    fmt::print("| {} | {} | {:.2f}% | {:.2f}% | {} |\n", check,
               with_commas(total.correct.objections.of(check)), total.faulty.percent(check),
               total.with_faint.percent(check),
               check == ulpgate_check ? fmt::format("{:.2f}% | {:.2f}%", advice.percent_hidden(),
                                                    advice.percent_declared())
                                      : "|");
  }
}

void print_groups(const Score& score) {
  const Words checks = checks_of(score.total());
  fmt::print("\nFalse alarms and the share caught:\n\n");
  fmt::print("| kernel | correct runs | faulty runs | {} |\n|---|{}\n", join(checks, " | "),
             join(Words(checks.size() + 2, "--:|"), ""));
  for (const auto& [name, group] : score.groups) {
    fmt::print("| `{}` | {} | {} |", name, with_commas(group.correct.runs),
               with_commas(group.faulty.runs));
    for (const std::string& check : checks) {
      fmt::print(" {}, {:.2f}% |", with_commas(group.correct.objections.of(check)),
                 group.faulty.percent(check));
    }
    fmt::print("\n");
  }
}

void print_by_fault(const std::string& title, const std::map<std::string, Words>& cases,
                    const Counts& all, const Words& listed = {}) {
  constexpr size_t most_examples = 3;
  fmt::print("\n| fault | {} | of runs | for example |\n|---|--:|--:|---|\n", title);
  for (const auto& [fault, runs] : all) {
    if (!cases.contains(fault) && !contains(listed, fault)) continue;
    Words examples = cases.contains(fault) ? cases.at(fault) : Words();
    const size_t count = examples.size();
    std::ranges::sort(examples);
    examples.resize(std::min(count, most_examples));
    fmt::print("| `{}` | {} | {} | {} |\n", fault, count, with_commas(runs), join(examples, ", "));
  }
}

}  // namespace

void Tally::merge(const Tally& other) {
  runs += other.runs;
  objections.merge(other.objections);
  inconclusive.merge(other.inconclusive);
}

double Tally::percent(const std::string& check) const {
  return 100 * static_cast<double>(objections.of(check)) / static_cast<double>(runs);
}

void Tallies::merge(const Tallies& other) {
  correct.merge(other.correct);
  faulty.merge(other.faulty);
  with_faint.merge(other.with_faint);
}

void AdviceScore::merge(const AdviceScore& other) {
  bugs.merge(other.bugs);
  roundings.merge(other.roundings);
  merge_lists(hidden, other.hidden);
  merge_lists(undeclared, other.undeclared);
}

double AdviceScore::percent_hidden() const { return percent_of(hidden, bugs); }

double AdviceScore::percent_declared() const { return 100 - percent_of(undeclared, roundings); }

void Score::merge(const Score& other) {
  for (const auto& [name, group] : other.groups) groups[name].merge(group);
  library_runs += other.library_runs;
  kinds.merge(other.kinds);
  merge_lists(misses, other.misses);
  advice.merge(other.advice);
  std::ranges::copy(other.alarms, std::back_inserter(alarms));
}

Tallies Score::total() const {
  Tallies all;
  for (const auto& entry : groups) all.merge(entry.second);
  return all;
}

bool Score::is_good_enough(const AdviceLimits& limits) const {
  const Tally faulty = total().faulty;
  const double caught = faulty.percent(ulpgate_check);
  return alarms.empty() && advice.percent_hidden() <= limits.most_hidden &&
         advice.percent_declared() >= limits.least_declared &&
         (faulty.objections.contains(twin_check) ? faulty.percent(twin_check) >= caught - 1
                                                 : caught >= 99);
}

void print(const Score& score, const Words& listed) {
  const Tallies total = score.total();
  print_checks(total, score.advice);
  fmt::print("\nThe faulty runs cover {} kinds of fault", score.kinds.size());
  if (score.library_runs > 0)
    fmt::print("; {} of the correct runs are oneDNN's and OpenBLAS's",
               with_commas(score.library_runs));
  fmt::print(".\n");
  for (const auto& [check, count] : total.correct.inconclusive) {
    fmt::print("Inconclusive for {}: {} correct runs and {} faulty ones.\n", check,
               with_commas(count), with_commas(total.faulty.inconclusive.of(check)));
  }
  if (score.groups.size() > 1) print_groups(score);
  print_by_fault("missed by ulpgate", score.misses, score.kinds, listed);
  print_by_fault("hidden by the advice", score.advice.hidden, score.advice.bugs);
  print_by_fault("without its declaration", score.advice.undeclared, score.advice.roundings);
  for (const std::string& alarm : score.alarms) fmt::print("false alarm: {}\n", alarm);
}

}  // namespace ulpgate
