#include "conclude/publish.h"

namespace ulpgate {
namespace {

// A run holds all its results, and the details are in the message by now.
Findings summary_of(const Findings& all) {
  Findings summary;
  for (const Finding& finding : all) {
    if (finding.verdict != Verdict::pass)
      summary.add({.check = finding.check,
                   .verdict = finding.verdict,
                   .output = finding.output,
                   .step = finding.step});
  }
  return summary;
}

}  // namespace

Result publish(Result result, const Job& job, const Attempt& attempt,
               const Publishing& publishing) {
  publishing.describe(result, job.target->platform);
  result.findings = summary_of(result.findings);
  if (publishing.evidence &&
      (fails_run(result, publishing.policy) || result.verdict == Verdict::xfail))
    add_evidence(result, job, attempt, *publishing.evidence);
  publishing.keep(result);
  return result;
}

}  // namespace ulpgate
