// What a board counts, and its tables.
#pragma once

#include <map>

#include "support/text.h"

namespace ulpgate {

// A fault counts where its rms error is this many times the worst correct kernel's.
constexpr double counting_ratio = 8;
// A second figure includes the faults down to this ratio.
constexpr double faint_ratio = 4;

// The names of ulpgate's checks: on a contest's case, and on its twin.
inline const std::string ulpgate_check = "ulpgate";
inline const std::string twin_check = "ulpgate, by formula";

struct Counts : std::map<std::string, int64_t> {
  int64_t of(const std::string& key) const { return contains(key) ? at(key) : 0; }
  void merge(const Counts& other) {
    for (const auto& [key, count] : other) (*this)[key] += count;
  }
};

// Runs of one kind, and how many of them each check objected to.
struct Tally {
  int64_t runs = 0;
  Counts objections = {};
  Counts inconclusive = {};

  void merge(const Tally& other);
  double percent(const std::string& check) const;
};

struct Tallies {
  Tally correct;
  Tally faulty;
  Tally with_faint;  // the faulty runs, and those down to `faint_ratio`

  void merge(const Tallies& other);
};

// What ulpgate advised on the faulty runs that it failed, however small their errors.
struct AdviceScore {
  Counts bugs;  // runs, by fault
  Counts roundings;
  std::map<std::string, Words> hidden;      // the bugs that pass under the advice
  std::map<std::string, Words> undeclared;  // the roundings that did not get their declaration

  void merge(const AdviceScore& other);
  double percent_hidden() const;
  double percent_declared() const;
};

// In percent. They leave room for a short run's chance.
struct AdviceLimits {
  double most_hidden = 3;
  double least_declared = 70;
};

struct Score {
  std::map<std::string, Tallies> groups;  // by the contests' `group`
  int64_t library_runs = 0;
  Counts kinds;                         // the runs of each fault
  std::map<std::string, Words> misses;  // ulpgate's, by fault
  Words alarms;
  AdviceScore advice;

  void merge(const Score& other);
  Tallies total() const;
  // No false alarm, and 99% caught. A twin has to come within a point of its case instead.
  bool is_good_enough(const AdviceLimits& limits) const;
};

// The `listed` faults get a row even if none was missed.
void print(const Score& score, const Words& listed);

}  // namespace ulpgate
