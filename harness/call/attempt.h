// One job, from its inputs to its findings. A case of one op is a graph of one step.
//
// The shortcut: if the baseline has a pass for this problem, the steps are called but not judged,
// and every output is kept. If the digests at the end are the stored ones, nothing needs judging.
// Otherwise those same outputs are judged, and then the calls that were left out are made.
#pragma once

#include "call/job.h"
#include "call/kernel.h"
#include "judge/findings.h"
#include "judge/judge.h"

namespace ulpgate {

struct AttemptOptions {
  bool rejudge = false;  // no shortcut
  Explain explain = Explain::yes;
  bool keep_tensors = false;
  int64_t repeats = 1;  // further calls on the same input, up to the first that is wrong
  bool other_data = true;
  bool judge = true;                          // otherwise no value is looked at
  std::optional<bool> batch_invariance = {};  // by default, as the case says
  Sampling sampling = Sampling::never;
  const Tensors* inputs = nullptr;  // in place of the case's
  int64_t extra_calls = 0;          // on top of `repeats`, and under the shortcut too
  // Last of all on a small step, until its bits vary. Two calls of atomics often agree.
  int64_t calls_to_find_variation = 0;
  // The digest of a first call that has failed its budget. The same bits need no judging.
  std::string wrong_output = {};
};

struct Attempt {
  Findings findings;
  Record record;
  bool reused = false;  // the shortcut held
  int64_t calls = 0;    // on the own data, of the only step or the wrong one
  std::map<std::string, Words> steps_by_backend = {};
  // Copies, if they were asked for: the case's inputs and outputs, or those of the wrong call.
  Tensors inputs = {};
  Tensors outputs = {};
  // And those of the call on other data, if it was wrong.
  Tensors other_inputs = {};
  Tensors other_outputs = {};
  double seconds = 0;

  Verdict verdict() const { return findings.verdict(); }
};

// `problem` is the instance's. Every error but Interrupted becomes a finding. After a wrong one the
// worker may be dead or damaged, and must not be used again.
Attempt attempt(const OpenKernel& open, const Job& job, const Problem& problem,
                const AttemptOptions& options);

// With what is known of a job before it runs, and no finding.
Attempt blank_attempt(const Job& job, const Problem& problem);

}  // namespace ulpgate
