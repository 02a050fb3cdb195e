#include "cli/flags.h"
#include "cli/run.h"
#include "conclude/pool_shards.h"
#include "report/one_finding.h"
#include "report/terminal.h"
#include "results/merge.h"

namespace ulpgate {
namespace {

int merge_and_render(const Arguments& arguments) {
  Results results = merge_results(results_files(arguments.paths));
  pool_shards(results, [](const Finding& finding) { return lines_of(finding); });
  if (!arguments.fail_on.empty()) results.fail_on = policy_of(arguments).fail_on;
  ReportFiles files(arguments);
  Console console;
  TerminalReport(console, {arguments.verbose}).show_all(results);
  files.write(results);
  if (results.interrupted) reject("a run was interrupted, so its results are incomplete");
  if (results.results.empty() && ran_nothing(results))
    reject("there are no results, so nothing was checked");
  return files.status(exit_status_of(results));
}

Command report_command() {
  return {"report", "Merge the results of shards and platforms, and render them",
          "  ulpgate report results.json --html report.html\n"
          "  ulpgate report shards/ --junit junit.xml --markdown summary.md --json merged.json",
          Flags{{"RESULTS", "", "Results files, or folders of them", &Arguments::paths}} +
              shared_flags({"--fail-on", "--verbose"}) + report_flags(),
          merge_and_render};
}

const RegisterCommand registered_report(report_command);

}  // namespace

}  // namespace ulpgate
