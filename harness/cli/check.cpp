#include "schedule/check_files.h"

#include "cli/check_words.h"
#include "cli/flags.h"
#include "cli/run.h"
#include "report/findings.h"
#include "report/terminal.h"
#include "support/error.h"

namespace ulpgate {
namespace {

int check(const Arguments& arguments) {
  const bool from_words = !(arguments.op + arguments.formula).empty();
  if (!from_words && arguments.paths.empty()) reject("name a case file, or give --op or --formula");
  if (!from_words && !(arguments.dtype + arguments.tolerance + arguments.arithmetic).empty()) {
    reject(
        "--dtype, --tolerance and --arithmetic go with --op or --formula; a case file sets its "
        "own");
  }
  Console console;
  TerminalReport report(console, {arguments.verbose || from_words});
  const std::vector<Case> cases = from_words ? std::vector{case_from_words(arguments)}
                                             : load_suite(case_paths(arguments)).cases;
  ReportFiles files(arguments);
  Results results = check_files(cases, arguments.filters, {put_into_words});
  static_cast<Policy&>(results) = policy_of(arguments);
  results.compared = false;
  std::vector<Result> all = results.results.unpacked();
  for (Result& result : all) {
    if (!fails_run(result, results)) continue;
    Words words = arguments.command_line;
    if (!from_words)
      words = {arguments.program, "check", path_argument(result.file), "--filter", result.id};
    result.repro = shell_line(words);
  }
  results.results = std::move(all);
  report.show_all(results);
  files.write(results);
  return files.status(exit_status_of(results));
}

Command check_command() {
  return {
      "check", "Judge tensors that another program wrote to .npy files",
      "  ulpgate check --op matmul a=a.npy b=b.npy y=y.npy\n"
      "  ulpgate check --op conv x=x.npy w=w.npy y=y.npy strides=2,2 --dtype bf16\n"
      "  ulpgate check --op matmul a=a.npy b=b.npy b.dtype=i4 b.scale=s.npy y=y.npy\n"
      "  ulpgate check --formula 'y = silu(g) * u' g=g.npy u=u.npy y=y.npy\n"
      "  ulpgate check dumps/cases.json",
      Flags{
          {"FILE", "",
           "Case files whose outputs name files; with --op or --formula, NAME=FILE, NAME.KEY=VALUE "
           "and "
           "ATTRIBUTE=VALUE",
           &Arguments::paths},
          {"--op", "NAME", "Check one call of this op, with no case file", &Arguments::op},
          {"--formula", "TEXT", "Or one call of a kernel that computes this", &Arguments::formula},
          {"--dtype", "TYPE", "The kernel's type (default: the output file's)", &Arguments::dtype},
          {"--tolerance", "JSON", "As in a case: {\"rtol\": 1e-5}", &Arguments::tolerance},
          {"--arithmetic", "JSON", "As in a case: {\"inputs\": \"tf32\"}", &Arguments::arithmetic},
          {"--strict", "", "Also fail on inconclusive and xpass", &Arguments::strict}} +
          shared_flags({"--fail-on", "--filter", "--verbose"}) + report_flags(),
      check};
}

const RegisterCommand registered_check(check_command);

}  // namespace

}  // namespace ulpgate
