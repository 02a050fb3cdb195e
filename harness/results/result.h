// The results of a run, and their file.
#pragma once

#include <map>

#include "judge/findings.h"
#include "results/record.h"

namespace ulpgate {

constexpr int results_format = 1;

enum class Change { same, drift, worse, added, stale };

inline const Words change_names = {"same", "drift", "worse", "new", "stale"};

inline const std::string& name_of(Change change) {
  return change_names[static_cast<size_t>(change)];
}

// How often something failed, with its 95% Wilson interval.
struct Rate {
  int64_t failures = 0;
  int64_t trials = 0;

  std::pair<double, double> interval() const;
};

// One thing that a hunt's finding depends on.
struct Cause {
  enum class Kind {
    seed,
    call,
    earlier_cases,
    batch_size,
    swept,
    threads,
    isa,
    cache_size,
    cpu,
    version,
    variant
  };

  Kind kind;
  std::string fails_with = {};
  Words passes_with = {};
  std::optional<Rate> rate = {};  // over seeds or calls
  std::string swept_name = {};
};

inline const Words cause_names = {"seed",  "call",    "earlier cases", "batch size",
                                  "sweep", "threads", "isa",           "cache size",
                                  "cpu",   "version", "variant"};

inline const std::string& name_of(Cause::Kind kind) {
  return cause_names[static_cast<size_t>(kind)];
}

inline const std::string& name_of(const Cause& cause) {
  return cause.kind == Cause::Kind::swept ? cause.swept_name : name_of(cause.kind);
}

// What a hunt learnt about a finding, by trying variations of it or by shrinking it.
struct RootCause {
  std::vector<Cause> causes = {};
  Words ran_before = {};
  bool follows_emulation = false;  // every emulated CPU disagrees with the real one
  std::string shrunk_to = {};      // the problem's canonical key
  bool cut_short = false;          // by the time limit, a signal or an error
};

// One instance on one back end and variant.
struct Result {
  std::string id;
  std::string case_name;
  std::string file;
  int64_t line = 0;
  std::string baseline_file;
  std::string platform;  // a key of Results::platforms

  Verdict verdict = Verdict::skip;
  Verdict judged = Verdict::skip;  // before the baseline was consulted
  Words checks;                    // those that ran
  Findings findings;               // once published, only those that are no pass
  Change change = Change::added;
  Words rules;
  std::string expect_reason;
  bool reused = false;                            // the baseline's pass, for the same bits
  std::map<std::string, Words> steps_by_backend;  // of a case with a fallback
  Record record;
  std::optional<BaselineLine> stored;  // unless it is the same

  // The findings in words, from report/. The headline is first.
  Words message;
  std::string explanation;  // of the change

  // Of a failure.
  std::optional<ErrorPicture> picture;
  std::string repro;
  std::string source;  // its case as JSON, unless the inputs' values are many
  std::string bundle;
  std::string bundle_error;  // why there is none
  Words ran_before;          // in the same worker, if a fresh one did not fail

  // Of a hunt's finding.
  std::optional<Rate> rate;
  Words depends_on;
  std::optional<RootCause> root_cause;
};

struct Shard {
  int64_t index = 1;
  int64_t count = 1;
};

struct Policy {
  bool strict = false;
  bool compared = true;  // with baselines, as `run` does and `check` does not
};

struct Results : Policy {
  // By the platform's name, with a number added where two builds of a library share it.
  std::map<std::string, Platform> platforms;
  std::vector<Result> results;
  Shard shard;
  bool interrupted = false;
  std::optional<int64_t> trials;  // of a hunt, whose results are only its findings
};

bool fails_run(const Result& result, const Policy& policy);

// Whether nothing was checked at all. One shard of several may well have nothing to run.
bool ran_nothing(const Results& results);

// One line a result.
std::string render_results(const Results& results);
// The parts of that: all before the results, one of them, and the end.
std::string render_head(const Results& results);
std::string render_result(const Result& result, const Platform& platform, bool first);
constexpr std::string_view results_tail = "\n]}\n";
// By how it starts.
bool is_results_file(const Path& path);
// Throws InputError. The names that become paths among the baselines are checked.
Results read_results(const Path& path);

}  // namespace ulpgate
