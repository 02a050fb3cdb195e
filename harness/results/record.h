// What was seen of one instance: the part of a result that a baseline keeps.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "judge/finding.h"
#include "noise/arithmetic.h"
#include "platform/fingerprint.h"
#include "tensor/tensor.h"

namespace ulpgate {

struct Record {
  // Of the output that says most: one that failed, or else the worst. Pooled over a graph's steps.
  std::optional<ErrorStats> error = {};
  // Where there are several: by output, and in a graph by "op.output".
  std::map<std::string, ErrorStats> errors = {};
  std::string implementation = {};
  Arithmetic arithmetic = {};
  std::string tolerance = {};
  std::string probe = {};  // "pass", "fail", "inconclusive", or empty if none was run
  bool nondeterministic = false;
  bool sampled = false;    // only a part of the first call's output was judged
  int64_t unlimited = 0;   // values that had no useful limit
  int64_t not_finite = 0;  // values of a graph's end result that are finite only in the f64 run
  double admitted = 0;     // as in an Assessment, to two digits
  std::vector<double> samples = {};
  // Of a training case, at each iteration: the kernels' and the f64 run's.
  std::vector<double> losses = {};
  std::vector<double> reference_losses = {};
  std::string output_digest = {};
  // Of the calls on other data that the shortcut keeps. A line without it is judged in full.
  std::string other_digest = {};
  std::string input_digest = {};
  std::string problem_digest = {};
  int64_t judge = judge_version;
  Tensors golden = {};  // the outputs of a golden case; each file format keeps them its own way
};

struct BaselineLine {
  // Before any comparison with a baseline, so never regressed or xpass.
  Verdict verdict = Verdict::skip;
  Record record = {};
  std::shared_ptr<const Fingerprint> fingerprint = {};
  // The rms that a result is compared with, where that is an earlier one. Under "" it is `error`'s.
  std::map<std::string, double> best = {};
  std::optional<std::string> accepted = {};  // the reason, if it was accepted as a regression
  bool is_own = false;  // the machine that it was looked up for has recorded it
};

// An instance's lines, of every machine that has one.
using History = std::span<const BaselineLine>;

// Cut to three digits, so that a line stays short and reads back as it was.
ErrorStats for_record(ErrorStats error);
// A few evenly spaced values of the first output.
std::vector<double> sample_values(const Tensors& outputs);

// Empty fields are left out.
nlohmann::ordered_json to_json(Verdict verdict, const Record& record);
Record read_record(const JsonNode& node);

// With `best` and `accepted`, but no fingerprint.
nlohmann::ordered_json to_json(const BaselineLine& line);
BaselineLine read_line(const JsonNode& node);

Verdict read_verdict(const JsonNode& node);
// Empty if the key is absent.
Words read_words(const JsonNode& parent, const std::string& key);
// "" if the key is absent or null.
std::string optional_text(const JsonNode& parent, const std::string& key);

}  // namespace ulpgate
