#pragma once

#include <string>

#include "support/text.h"

namespace ulpgate {

enum class Verdict {
  pass,
  fail,
  regressed,
  inconclusive,
  flaky,
  unstable,
  crash,
  timeout,
  skip,
  xfail,
  xpass
};

inline const Words verdict_names = {"pass",  "fail",     "regressed", "inconclusive",
                                    "flaky", "unstable", "crash",     "timeout",
                                    "skip",  "xfail",    "xpass"};

inline const std::string& name_of(Verdict verdict) {
  return verdict_names[static_cast<size_t>(verdict)];
}

// Such a result fails the run, and is never recorded in a baseline.
inline bool is_wrong(Verdict verdict) {
  return verdict == Verdict::fail || verdict == Verdict::flaky || verdict == Verdict::unstable ||
         verdict == Verdict::crash || verdict == Verdict::timeout;
}

}  // namespace ulpgate
