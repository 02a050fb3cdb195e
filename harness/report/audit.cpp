#include "report/audit.h"

#include <fmt/format.h>

#include "report/wording.h"

namespace ulpgate {

std::string subject_of(const Advice& advice) {
  const std::string owner = advice.rule ? fmt::format("rule {}'s", *advice.rule + 1) : "the";
  return advice.tolerance ? fmt::format("{} tolerance ({})", owner, describe(*advice.tolerance))
                          : owner + " expected failure";
}

Words problems_of(const Advice& advice) {
  Words lines;
  for (const auto& [target, rate] : advice.absent_on)
    lines.push_back(fmt::format("it is no longer needed on {} {}: {}", target->key,
                                target->platform.version, describe(rate, "run")));
  if (!advice.tolerance) return lines;
  const std::map<Advice::Problem, std::string> texts = {
      {Advice::Problem::not_needed,
       "it is no longer needed: without it, " + describe(advice.without, "run")},
      {Advice::Problem::zeros_pass, "it is too loose: an output of all zeros would pass"},
      {Advice::Problem::dropped_term_passes,
       "it is too loose: a sum with a dropped term would pass"},
      {Advice::Problem::tighter_than_budget,
       "it is tighter than the budget: a correct kernel may fail it at random"},
      {Advice::Problem::declarable, "it stands in for arithmetic that can be declared"}};
  for (const Advice::Problem problem : advice.problems) lines.push_back(texts.at(problem));
  return lines;
}

std::string remedy_of(const Advice& advice) {
  if (!advice.tolerance) {
    const Platform& platform = advice.absent_on.back().first->platform;
    return fmt::format(
        R"(remove the rule, or narrow its "when" so that it leaves out {{"backend": "{}", "version": "=={}"}})",
        platform.backend, platform.version);
  }
  if (advice.without.failures == 0) {
    const bool uncovers_another =
        advice.rule && !advice.source->graph && advice.source->settings.tolerance;
    return uncovers_another ? R"(write "tolerance": {"scale": 1}, which is the budget)"
                            : R"(remove "tolerance")";
  }
  if (advice.declaration) return R"(write "arithmetic": )" + describe(*advice.declaration);
  if (advice.scale > 1 && advice.scale < 1e3)
    return fmt::format(R"(write "tolerance": {{"scale": {}}})", std::ceil(1.25 * advice.scale));
  return R"(write a rule with "expect": "fail" and its reason: the kernel is wrong)";
}

}  // namespace ulpgate
