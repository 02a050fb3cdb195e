#include "explore/audit.h"

#include "cli/flags.h"
#include "report/audit.h"
#include "report/console.h"

namespace ulpgate {
namespace {

int audit_cases(const Arguments& arguments) {
  const int64_t seeds = arguments.seeds.empty()
                            ? 10
                            : parse_number<int64_t>("--seeds", arguments.seeds, 1, max_instances);
  const Plan plan(selection(arguments));
  for (const Target& target : plan.targets().usable) require_opened(target);
  Console console;
  std::map<std::string, int64_t> counts;
  bool to_change = false;
  const int jobs = jobs_for(plan.targets(), run_options(arguments));
  for (const AuditedRule& audited : audit(plan, seeds, jobs)) {
    const std::string state = !audited.problems.empty() ? "to change"
                              : audited.checked         ? "sound"
                                                        : "not checked here";
    ++counts[state];
    to_change = to_change || !audited.problems.empty();
    if (audited.problems.empty() && !arguments.verbose) continue;
    console.line(fmt::format("{}:{}  {}  {}{}", printable(audited.source->file.string()),
                             audited.source->line,
                             console.paint(printable(audited.source->name), Colour::bold),
                             subject_of(audited), audited.problems.empty() ? ": " + state : ""));
    for (const std::string& problem : problems_of(audited))
      console.line("      " + printable(problem));
    if (!audited.problems.empty()) console.line("      instead  " + printable(remedy_of(audited)));
  }
  console.line("tolerances and expected failures: " +
               (counts.empty() ? "none" : in_counts(counts, std::identity())));
  return to_change ? exit_status::failed : exit_status::ok;
}

Command audit_command() {
  return {"audit",
          "Find tolerances and expected failures that are not needed, too loose or too tight",
          "  ulpgate audit\n  ulpgate audit cases/bert.json --backend onednn --seeds 100",
          shared_flags({"PATH", "--filter", "--jobs"}) + target_flags() +
              Flags{{"--seeds", "N", "Seeds to try each on (default: 10)", &Arguments::seeds},
                    {"--verbose", "", "Also list those that are sound or were not checked",
                     &Arguments::verbose}},
          audit_cases};
}

const RegisterCommand registered_audit(audit_command);

}  // namespace
}  // namespace ulpgate
