#include "baseline/compare.h"

#include <fmt/format.h>

namespace ulpgate {
namespace {

bool is_right(Verdict verdict) {
  return verdict == Verdict::pass || verdict == Verdict::inconclusive;
}

std::string regression_of(const Record& before, const Record& now) {
  if (before.verdict == Verdict::pass && now.verdict == Verdict::skip) {
    return "it passed in the baseline, and is now skipped";
  }
  if (!is_right(before.verdict) || !is_right(now.verdict)) return "";
  if (looser(now.arithmetic, before.arithmetic)) {
    return "its declared arithmetic is looser than the baseline's";
  }
  return less_accurate(before, now) ? "its rms error is more than twice the baseline's" : "";
}

bool same_outcome(const Record& before, const Record& now) {
  // What a failing kernel leaves in memory is not worth comparing.
  if (before.verdict == Verdict::xfail) return now.verdict == Verdict::xfail;
  return before.output_digest == now.output_digest &&
         (!now.output_digest.empty() || before.verdict == now.verdict);
}

std::string explain(const Entry& stored, const Record& now, const Fingerprint& fingerprint) {
  const Record& before = stored.record;
  Words parts = differences(*stored.fingerprint, fingerprint);
  const auto add = [&](const char* what, const std::string& from, const std::string& to) {
    if (from != to && !from.empty() && !to.empty()) {
      parts.push_back(fmt::format("{} {} -> {}", what, from, to));
    }
  };
  add("verdict", name_of(before.verdict), name_of(now.verdict));
  add("kernel", before.implementation, now.implementation);
  if (before.error && now.error) {
    add("arithmetic", describe(before.arithmetic), describe(now.arithmetic));
    parts.push_back(fmt::format("error {:.2g} -> {:.2g}", before.error->rms, now.error->rms));
  }
  return join(parts, "; ");
}

}  // namespace

Comparison compare(const Entry* stored, const Record& now, const Fingerprint& fingerprint) {
  if (stored == nullptr) return {};
  const Record& before = stored->record;
  if (before.problem_digest != now.problem_digest) {
    return {Change::stale, "the case was edited since the baseline was recorded"};
  }
  const std::string regression = regression_of(before, now);
  if (regression.empty() && same_outcome(before, now)) return {Change::same};
  const bool went_wrong = is_wrong(now.verdict) || now.verdict == Verdict::xfail;
  return {went_wrong || !regression.empty() ? Change::worse : Change::drift,
          explain(*stored, now, fingerprint),
          stored->fingerprint->hardware == fingerprint.hardware ? regression : ""};
}

bool vouches_for(const Record& stored, const Record& now) {
  return stored.verdict == Verdict::pass && stored.output_digest == now.output_digest &&
         stored.problem_digest == now.problem_digest && stored.input_digest == now.input_digest &&
         stored.tolerance == now.tolerance && stored.arithmetic == now.arithmetic &&
         stored.judge == now.judge;
}

}  // namespace ulpgate
