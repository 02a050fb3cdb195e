#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "judge/verdict.h"

namespace ulpgate {

// Raise it with any change that could turn a pass into anything else: stored passes are then
// judged again.
constexpr int judge_version = 1;

// Errors in units of the expected noise. The witness is left out, so that the unit depends on the
// inputs alone and two results can be compared.
struct ErrorStats {
  int64_t values = 0;
  double rms = 0;
  double max = 0;
  double max_absolute = 0;
};

// Over fewer values, an rms is too noisy to compare.
constexpr int64_t fewest_comparable_values = 64;

struct ErrorPicture {
  static constexpr int64_t largest_side = 16;
  static constexpr std::array<double, 9> bucket_ends = {0.25, 0.5, 1, 2, 4, 10, 100, 1e3, 1e4};

  std::string output;
  // The largest error in each cell; columns span the last axis, and rows all the others.
  std::vector<std::vector<double>> map;
  // One more bucket than there are ends.
  std::vector<int64_t> histogram;
};

struct Finding {
  Verdict verdict = Verdict::pass;  // or fail, or inconclusive
  std::optional<ErrorStats> error = {};
  Words diagnosis = {};  // lines, the headline first
  std::optional<ErrorPicture> picture = {};
  bool sampled = false;         // only a part of an output was judged
  bool lost_precision = false;  // it failed, by errors that are small beside the values
};

}  // namespace ulpgate
