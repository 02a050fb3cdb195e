// What a failure leaves for whoever must repeat it: a command, its case, and perhaps a bundle.
#pragma once

#include "call/attempt.h"
#include "results/result.h"

namespace ulpgate {

// A bundle holds a problem's tensors if together they are no larger.
constexpr int64_t max_bundled_bytes = int64_t{64} << 20;

struct EvidenceOptions {
  // For repro lines: how the program was called, and the flags that a job does not imply.
  std::string program = "ulpgate";
  Words repro_flags = {};
  Path artifacts = {};  // empty for no bundles
};

// Whether an attempt should keep its tensors for a bundle.
bool wants_tensors(const Job& job, const std::optional<EvidenceOptions>& options);

// Sets the result's repro line and case, and writes its bundle or notes why it could not.
void add_evidence(Result& result, const Job& job, const Attempt& attempt,
                  const EvidenceOptions& options);

}  // namespace ulpgate
