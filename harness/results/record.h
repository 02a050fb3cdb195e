// What was seen of one instance: the part of a result that a baseline keeps.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "judge/finding.h"
#include "noise/arithmetic.h"
#include "tensor/tensor.h"

namespace ulpgate {

struct Record {
  // Before any comparison with a baseline, so never regressed or xpass.
  Verdict verdict = Verdict::skip;
  std::optional<ErrorStats> error = {};
  std::string implementation = {};
  Arithmetic arithmetic = {};
  std::string tolerance = {};
  std::string probe = {};  // "pass", "fail", "inconclusive", or empty if none was run
  bool nondeterministic = false;
  bool sampled = false;  // only a part of an output was judged
  std::vector<double> samples = {};
  // Of a training case, at each iteration: the kernels' and the f64 run's.
  std::vector<double> losses = {};
  std::vector<double> reference_losses = {};
  std::string output_digest = {};
  std::string input_digest = {};
  std::string problem_digest = {};
  int64_t judge = judge_version;
  Tensors golden = {};  // the outputs of a golden case; each file format keeps them its own way
};

// Cut to three digits, so that a line stays short and reads back as it was.
ErrorStats for_record(ErrorStats error);
// A few evenly spaced values of the first output.
std::vector<double> sample_values(const Tensors& outputs);

// Empty fields are left out.
nlohmann::ordered_json to_json(const Record& record);
Record read_record(const JsonNode& node, const std::string& verdict_key);

Verdict read_verdict(const JsonNode& node);
// Empty if the key is absent.
Words read_words(const JsonNode& parent, const std::string& key);
// "" if the key is absent or null.
std::string optional_text(const JsonNode& parent, const std::string& key);

// Whether the rms error has more than doubled, over enough values, to a size that matters.
bool less_accurate(const Record& before, const Record& now);

}  // namespace ulpgate
