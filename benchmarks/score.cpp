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

void print_checks(const Tallies& total) {
  fmt::print(
      "| check | false alarms in {} correct runs | caught of {} faulty runs | of {} down to {} "
      "times |\n|---|--:|--:|--:|\n",
      with_commas(total.correct.runs), with_commas(total.faulty.runs),
      with_commas(total.with_faint.runs), faint_ratio);
  for (const std::string& check : checks_of(total)) {
    fmt::print("| {} | {} | {:.2f}% | {:.2f}% |\n", check,
               with_commas(total.correct.objections.of(check)), total.faulty.percent(check),
               total.with_faint.percent(check));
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

void print_misses(const Score& score, const Words& listed) {
  constexpr size_t most_examples = 3;
  fmt::print("\n| fault | missed by ulpgate | of runs | for example |\n|---|--:|--:|---|\n");
  for (const auto& [fault, runs] : score.kinds) {
    if (!score.misses.contains(fault) && !contains(listed, fault)) continue;
    Words examples = score.misses.contains(fault) ? score.misses.at(fault) : Words();
    const size_t missed = examples.size();
    std::ranges::sort(examples);
    examples.resize(std::min(missed, most_examples));
    fmt::print("| `{}` | {} | {} | {} |\n", fault, missed, with_commas(runs), join(examples, ", "));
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

void Score::merge(const Score& other) {
  for (const auto& [name, group] : other.groups) groups[name].merge(group);
  library_runs += other.library_runs;
  kinds.merge(other.kinds);
  for (const auto& [fault, cases] : other.misses)
    std::ranges::copy(cases, std::back_inserter(misses[fault]));
  std::ranges::copy(other.alarms, std::back_inserter(alarms));
}

Tallies Score::total() const {
  Tallies all;
  for (const auto& entry : groups) all.merge(entry.second);
  return all;
}

bool Score::is_good_enough() const {
  const Tally faulty = total().faulty;
  const double caught = faulty.percent(ulpgate_check);
  return alarms.empty() &&
         (faulty.objections.contains(twin_check) ? faulty.percent(twin_check) >= caught - 1
                                                 : caught >= 99);
}

void print(const Score& score, const Words& listed) {
  const Tallies total = score.total();
  print_checks(total);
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
  print_misses(score, listed);
  for (const std::string& alarm : score.alarms) fmt::print("false alarm: {}\n", alarm);
}

}  // namespace ulpgate
