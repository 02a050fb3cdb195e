// The results of a run, and their file.
#pragma once

#include <map>

#include "platform/fingerprint.h"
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

// "3 of 600 trials failed: 0.5% (95% interval 0.17% to 1.5%)"
std::string describe(const Rate& rate, std::string_view unit = "trial");

// One instance on one back end and variant.
struct Result {
  std::string id;
  std::string case_name;
  std::string file;
  int64_t line = 0;
  std::string baseline_file;
  std::string platform;  // a key of Results::platforms

  Verdict verdict = Verdict::skip;
  Words message;  // lines, the headline first
  Change change = Change::added;
  std::string explanation;  // of the change
  Words rules;
  std::string repro;
  std::string source;  // of a failure: its case as JSON, unless the inputs' values are many
  std::string bundle;
  // Of a hunt's finding.
  std::optional<Rate> rate;
  Words depends_on;
  bool reused = false;  // the baseline's pass, for the same bits
  Words ran_before;     // in the same worker, if a fresh one did not fail
  Record record;
  std::optional<Record> stored;  // the baseline's, unless it is the same
  std::optional<ErrorPicture> picture;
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
};

bool fails_run(const Result& result, const Policy& policy);

// One line a result.
std::string render_results(const Results& results);
// Throws InputError. The names that become paths among the baselines are checked.
Results read_results(const Path& path);

}  // namespace ulpgate
