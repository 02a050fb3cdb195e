// One instance with its inputs, for tests that need no worker.
#pragma once

#include <set>

#include "cases/instance.h"
#include "judge/judge.h"
#include "ops/context.h"
#include "ops/op.h"

namespace ulpgate::test {

// The findings of one judging, taken together.
struct Judged {
  Verdict verdict;
  std::string message;
  // Of the first output.
  ErrorStats error;
  bool sampled;
  int64_t unlimited;
  double admitted;
};

class Sample {
 public:
  // From a case's keys, without its name and its braces.
  explicit Sample(const std::string& keys);
  explicit Sample(Case generated);

  // The whole reference of one output.
  Expected expected(const std::string& output = "y") const;
  // The reference, rounded to each output's type.
  Tensors ideal_outputs() const;
  Context context() const;
  Judged judged_outputs(const Tensors& outputs, const JudgeOptions& options = {}) const;
  Judged probed(const Tensors& outputs, const JudgeOptions& options = {}) const;
  // Of `y` with these values.
  Judged judged(const std::vector<double>& values) const;

  Case source;
  Problem problem;
  Tensors inputs;
};

// Of the values that it computes.
std::multiset<int64_t> positions_in(const Reference& reference);

// Calls `check` with Highway held to each instruction set of this CPU in turn.
void on_each_simd_target(const std::function<void()>& check);

}  // namespace ulpgate::test
