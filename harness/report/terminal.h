// A run as people read it: a line for each case file, a diagnosis for each failure, a summary.
#pragma once

#include <chrono>
#include <map>

#include "report/console.h"
#include "results/result.h"

namespace ulpgate {

class TerminalReport {
 public:
  struct Options {
    bool verbose = false;
    bool recording = false;             // the baselines are about to be updated
    std::string absent_baselines = {};  // their folder, if it holds none
  };

  TerminalReport(Console& console, Options options)
      : console_(console), options_(std::move(options)) {}

  void start(const Policy& policy, std::map<std::string, Platform> platforms, int64_t total);
  // Results come platform by platform, and file by file.
  void add(const Result& result);
  void finish(const Results& results);
  // All three, for results that are at hand, so no time is shown.
  void show_all(const Results& results);

  // One result in full, and nothing else.
  void show(const Result& result);

 private:
  using Clock = std::chrono::steady_clock;
  using Counts = std::map<Verdict, int64_t>;

  void end_file();
  std::string describe_counts(const Counts& counts) const;
  void summarise_baselines(const Results& results);
  void summarise_skips(bool none_ran);
  void show_missing(const Results& results);

  Console& console_;
  Options options_;
  Policy policy_;
  std::map<std::string, Platform> platforms_;
  int64_t total_ = 0;
  std::optional<Clock::time_point> start_ = Clock::now();
  Clock::time_point last_status_;

  std::string platform_;
  std::string file_;
  Counts in_file_;
  Counts verdicts_;
  std::map<Change, int64_t> changes_;
  std::map<std::string, int64_t> skip_reasons_;
  std::map<std::string, std::map<std::string, int64_t>> unsupported_;  // by back end and reason
  int64_t left_out_ = 0;                                               // their number
  int64_t done_ = 0;
  int64_t failing_ = 0;
  int64_t nondeterministic_ = 0;
  int64_t sampled_ = 0;
  int64_t unguarded_ = 0;
  int64_t notes_ = 0;
};

}  // namespace ulpgate
