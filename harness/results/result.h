// The results of a run, and which of them fail it.
#pragma once

#include <map>

#include "judge/findings.h"
#include "results/result_list.h"

namespace ulpgate {

enum class Change { same, drift, worse, added, stale };

inline const Words change_names = {"same", "drift", "worse", "new", "stale"};

inline const std::string& name_of(Change change) {
  return change_names[static_cast<size_t>(change)];
}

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
    variant,
    gpu,
    architecture
  };

  Kind kind;
  std::string fails_with = {};
  Words passes_with = {};
  std::optional<Rate> rate = {};  // over seeds or calls
  std::string swept_name = {};
};

inline const Words cause_names = {"seed",    "call", "earlier cases", "batch size", "sweep",
                                  "threads", "isa",  "cache size",    "cpu",        "version",
                                  "variant", "gpu",  "architecture"};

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
  Effort effort = {};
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
  bool gated = false;        // this machine has a baseline line of its own for this problem
  bool unsupported = false;  // a skip, because the back end lacks the problem
  bool pooled = false;       // it is regressed only together with other instances of its case
  bool unguarded = false;    // the memory checks could not apply to some output
  double seconds = 0;
  Words rules;
  std::string expect_reason;
  bool reused = false;                            // the baseline's pass, for the same bits
  std::map<std::string, Words> steps_by_backend;  // of a case with a fallback
  Record record;
  std::optional<BaselineLine> stored;  // unless it is the same
  std::vector<double>
      loss_limits;  // how far the case's tolerance lets each loss be from the f64 run's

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
  Effort effort;             // if it is flaky
  std::optional<Rate> rate;  // over a hunt's trials, or over the calls of a flaky result

  // Of a hunt's finding.
  Words depends_on;
  std::optional<RootCause> root_cause;
};

struct Shard {
  int64_t index = 1;
  int64_t count = 1;
};

// What --fail-on takes.
inline const Words gate_names = {"new",     "stale",        "drift", "worse",
                                 "missing", "inconclusive", "xpass"};

struct Policy {
  bool strict = false;
  bool compared = true;  // with baselines, as `run` does and `check` does not
  Words fail_on = {};

  bool fails_on(const std::string& gate) const {
    return (strict && gate != "missing") || contains(fail_on, gate);
  }
};

// A baseline line that no case produces any more.
struct MissingLine {
  std::string platform;  // a key of Results::platforms
  std::string baseline_file;
  std::string id;

  auto operator<=>(const MissingLine&) const = default;
};

struct Results : Policy {
  // By the platform's name, with a number added where two builds of a library share it.
  std::map<std::string, Platform> platforms;
  ResultList results;
  Shard shard;
  bool interrupted = false;
  std::vector<MissingLine> missing;
  std::optional<Rate> trials;  // of a hunt, whose results are only its findings
};

// A skip has no baseline line, unless it takes the place of a result.
bool has_baseline_state(const Result& result);
// Whether it ran, and a regression could not have been called.
bool is_ungated(const Result& result);

// The gate that fails a result whose verdict would not; otherwise empty.
std::string failed_gate(const Result& result, const Policy& policy);
bool fails_run(const Result& result, const Policy& policy);
int64_t count_failing(const Results& results);
bool fails_on_missing(const Results& results);

// Whether nothing was checked at all. One shard of several may well have nothing to run.
bool ran_nothing(const Results& results);

}  // namespace ulpgate
