#include "report/audit.h"

#include <fmt/format.h>

#include "report/wording.h"

namespace ulpgate {

std::string subject_of(const AuditedRule& audited) {
  const std::string owner = audited.rule ? fmt::format("rule {}'s", *audited.rule + 1) : "the";
  return audited.tolerance ? fmt::format("{} tolerance ({})", owner, describe(*audited.tolerance))
                           : owner + " expected failure";
}

Words problems_of(const AuditedRule& audited) {
  Words lines;
  for (const auto& [target, rate] : audited.absent_on)
    lines.push_back(fmt::format("it is no longer needed on {} {}: {}", target->key,
                                target->platform.version, describe(rate, "run")));
  if (!audited.tolerance) return lines;
  const std::map<AuditedRule::Problem, std::string> texts = {
      {AuditedRule::Problem::not_needed,
       "it is no longer needed: without it, " + describe(audited.without, "run")},
      {AuditedRule::Problem::zeros_pass, "it is too loose: an output of all zeros would pass"},
      {AuditedRule::Problem::dropped_term_passes,
       "it is too loose: a sum with a dropped term would pass"},
      {AuditedRule::Problem::tighter_than_budget,
       "it is tighter than the budget: a correct kernel may fail it at random"},
      {AuditedRule::Problem::declarable, "it stands in for arithmetic that can be declared"}};
  for (const AuditedRule::Problem problem : audited.problems) lines.push_back(texts.at(problem));
  return lines;
}

std::string remedy_of(const AuditedRule& audited) {
  if (!audited.tolerance) {
    const Platform& platform = audited.absent_on.back().first->platform;
    return fmt::format(
        R"(remove the rule, or narrow its "when" so that it leaves out {{"backend": "{}", "version": "=={}"}})",
        platform.backend, platform.version);
  }
  if (audited.without.failures == 0) {
    const bool uncovers_another =
        audited.rule && !audited.source->graph && audited.source->settings.tolerance;
    return uncovers_another ? R"(write "tolerance": {"scale": 1}, which is the budget)"
                            : R"(remove "tolerance")";
  }
  if (audited.declaration) return R"(write "arithmetic": )" + describe(*audited.declaration);
  if (audited.scale > 1 && audited.scale < 1e3)
    return fmt::format(R"(write "tolerance": {{"scale": {}}})", std::ceil(1.25 * audited.scale));
  return R"(write a rule with "expect": "fail" and its reason: the kernel is wrong)";
}

}  // namespace ulpgate
