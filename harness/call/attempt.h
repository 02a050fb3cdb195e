// One problem through one worker: call, check the memory, judge, repeat, probe.
#pragma once

#include "judge/judge.h"
#include "schedule/plan.h"

namespace ulpgate {

struct AttemptOptions {
  bool rejudge = false;
  Explain explain = Explain::yes;
  int64_t scratch_limit = 0;
  bool keep_tensors = false;
  int64_t repeats = 1;  // further calls on the same input, up to the first that is wrong
  bool probe = true;
  bool judge = true;  // otherwise only the memory is checked
  Sampling sampling = Sampling::never;

  // Whether this stored line may stand in for judging an equal output.
  bool trusts(const Entry* stored) const {
    return !rejudge && stored != nullptr &&
           !(stored->record.sampled && sampling == Sampling::never);
  }
};

// The way in which a result is wrong.
enum class Symptom { none, memory, values, precision, error, timeout, varying_bits };

struct Attempt {
  Record record;
  Words message = {};
  std::optional<ErrorPicture> picture = {};
  bool reused = false;
  Symptom symptom = Symptom::none;
  int64_t calls = 0;  // on the real input
  // Copies, if they were asked for: of the first call, or of the one that was wrong.
  Tensors inputs = {};
  Tensors outputs = {};

  void take(Finding finding, const Tensors& judged_outputs);
};

// What is known of a job before it runs; its verdict is a skip.
Record blank_record(const Job& job, const Problem& problem);

// An instance, or one of its steps.
struct Trial {
  const Problem& problem;
  const Resolved& settings;
  Options options;
  int64_t seed;
  bool deterministic;
  std::function<void(const Tensors&)> fill;
  bool golden = false;
  std::string problem_digest = {};
  const Entry* stored = nullptr;
};

// After a wrong result the worker may be dead or damaged, and must not be used again.
Attempt attempt(Worker& worker, const Trial& trial, const AttemptOptions& options);
Attempt attempt(Worker& worker, const Job& job, const Problem& problem,
                const AttemptOptions& options);

}  // namespace ulpgate
