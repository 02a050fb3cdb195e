#include "report/hunt.h"

#include <fmt/format.h>

#include "report/findings.h"
#include "report/one_finding.h"
#include "report/wording.h"

namespace ulpgate {
namespace {

std::string describe(const Cause& cause, const Words& ran_before) {
  using Kind = Cause::Kind;
  const std::string others = join(cause.passes_with, ", ");
  if (cause.kind == Kind::seed)
    return fmt::format("the seed: seed {} fails every time, and {}", cause.fails_with,
                       describe(*cause.rate, "seed"));
  if (cause.kind == Kind::call)
    return "the call, as a race does: on the same input, " + describe(*cause.rate, "call");
  if (cause.kind == Kind::batch_size || cause.kind == Kind::swept)
    return fmt::format("{}: it fails at {}, and {} at {}",
                       cause.kind == Kind::swept ? cause.swept_name : "the batch size",
                       cause.fails_with, cause.rate ? "less often or never" : "passes", others);
  if (cause.kind == Kind::earlier_cases) {
    return "the cases that ran before: it passes in a fresh worker, and fails after " +
           (ran_before.size() == 1 ? ran_before.front()
                                   : "the same " + counted(std::ssize(ran_before), "instance"));
  }
  return fmt::format("the {}: it fails with {}, and passes with {}",
                     cause.kind == Kind::isa ? "ISA" : name_of(cause.kind), cause.fails_with,
                     others);
}

std::string describe_invariance(const Findings& findings) {
  if (findings.begin() == findings.end()) return "not checked, for lack of time";
  std::string answer = "does not apply";
  for (const Finding& finding : findings) {
    if (finding.data == Data::other_batch && finding.check != Check::batch_invariance) {
      if (const Words cause = lines_of(finding); !cause.empty())
        return answer + ": " + cause.front();
    }
    if (finding.check != Check::batch_invariance) continue;
    if (const auto* difference = finding.as<BatchDifference>())
      return "no, " + describe(finding.output, *difference);
    if (finding.verdict == Verdict::fail)
      answer = fmt::format("no, it fails at batch size {}", finding.batch);
    if (finding.verdict == Verdict::pass)
      answer = "yes, a row has the same bits at every batch size";
  }
  return answer;
}

}  // namespace

Words describe(const HuntRow& row) {
  const std::string outcome = row.skipped ? "skipped: " + join(describe(*row.skipped), "; ")
                              : row.unsupported
                                  ? fmt::format("{}; {} unsupported", describe(row.rate, "case"),
                                                with_commas(*row.unsupported))
                                  : describe(row.rate);
  Words lines = {fmt::format("{}  {}  {}", row.name, row.platform, outcome)};
  if (row.inconclusive > 0)
    lines.push_back(
        fmt::format("  {} said nothing of the values: there was no reference, or too wide a budget",
                    counted(row.inconclusive, "trial")));
  if (row.batch_invariance)
    lines.push_back("  batch invariant: " + describe_invariance(*row.batch_invariance));
  return lines;
}

Words describe_root_cause(const Result& result) {
  if (!result.root_cause) return {};
  const RootCause& found = *result.root_cause;
  Words lines;
  if (!found.shrunk_to.empty()) {
    lines.push_back("shrunk to " + found.shrunk_to);
    Words features = result.depends_on;
    for (const Cause& cause : found.causes) std::erase(features, name_of(cause.kind));
    if (!features.empty())
      lines.push_back((found.cut_short ? "may depend on " : "depends on ") + join(features, ", "));
  }
  for (const Cause& cause : found.causes)
    lines.push_back("depends on " + describe(cause, found.ran_before));
  if (contains(result.depends_on, name_of(Cause::Kind::architecture)) &&
      contains(result.depends_on, name_of(Cause::Kind::version)))
    lines.emplace_back("those two differ together, so either alone may be the cause");
  if (found.follows_emulation)
    lines.emplace_back(
        "every emulated CPU that was tried disagrees with the real one, so the emulator may be the "
        "cause");
  if (found.cut_short)
    lines.emplace_back(
        "the search for its cause was cut short, by the time limit, a signal or an error");
  if (lines.empty()) lines.emplace_back("depends on nothing that was varied: it always fails");
  return lines;
}

}  // namespace ulpgate
