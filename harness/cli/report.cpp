#include "cli/flags.h"
#include "cli/run.h"
#include "report/terminal.h"
#include "results/merge.h"

namespace ulpgate {
namespace {

std::vector<Path> results_files(const Words& paths) {
  if (paths.empty()) reject("name the results files, which `run --json` writes, or their folder");
  std::vector<Path> files;
  for (const std::string& path : paths) {
    const std::vector<Path> found =
        std::filesystem::is_directory(path) ? json_files_below(path) : std::vector<Path>{path};
    if (found.empty()) reject("{}: there are no results files in it", printable(path));
    files.insert(files.end(), found.begin(), found.end());
  }
  return files;
}

int report(const Arguments& arguments) {
  const Results results = merge_results(results_files(arguments.paths));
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
              shared_flags({"--verbose"}) + report_flags(),
          report};
}

const RegisterCommand registered(report_command);

}  // namespace

}  // namespace ulpgate
