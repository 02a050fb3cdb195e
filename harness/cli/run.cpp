#include "cli/run.h"

#include <algorithm>

#include "cli/flags.h"
#include "report/terminal.h"
#include "support/error.h"
#include "support/interrupt.h"

namespace ulpgate {
namespace {

int run(const Arguments& arguments) {
  Console console;
  return exit_status_of(run_selected(arguments, console, Purpose::judging));
}

Command run_command() {
  return {"run", "Run cases, judge them, and diff them against the baselines",
          "  ulpgate run\n"
          "  ulpgate run cases/bert.json --backend onednn --isa avx2 --threads 1,2\n"
          "  ulpgate run --filter 'resnet50/*' --json results.json",
          running_flags() + shared_flags({"--strict"}), run};
}

const RegisterCommand registered(run_command);

}  // namespace

Results run_selected(const Arguments& arguments, Console& console, Purpose purpose) {
  RunOptions options = run_options(arguments);
  if (purpose == Purpose::judging && !options.rejudge) options.sampling = Sampling::if_large;
  const Selection selected = selection(arguments);
  const Plan plan(selected);
  std::map<std::string, Platform> platforms;
  for (const Target& target : plan.targets().usable) {
    if (purpose == Purpose::recording && target.key != target.platform.name) {
      reject("two of these back ends or variants share the platform {}; record one at a time",
             target.platform.name);
    }
    platforms[target.key] = target.platform;
  }
  require_report_files(arguments);
  for (const std::string& note : plan.targets().left_out) console.line("left out  " + note);

  catch_interrupts();
  TerminalReport report(console, {arguments.verbose, purpose == Purpose::recording});
  report.start({arguments.strict}, platforms, std::ssize(plan.jobs()));
  Results results = run_plan(plan, options, [&](const Result& result) { report.add(result); });
  results.shard = selected.shard;
  report.finish(results);
  write_report_files(arguments, results);
  return results;
}

int incomplete_status(const Results& results) {
  // As a shell reports a command that the signal killed.
  if (results.interrupted) return 128 + interrupt_signal();
  // One shard may well hold nothing to run.
  const bool none_ran =
      results.shard.count == 1 && std::ranges::all_of(results.results, [](auto& result) {
        return result.verdict == Verdict::skip;
      });
  return none_ran ? exit_status::bad_input : exit_status::ok;
}

int exit_status_of(const Results& results) {
  const bool failed = std::ranges::any_of(results.results,
                                          [&](auto& result) { return fails_run(result, results); });
  return failed && !results.interrupted ? exit_status::failed : incomplete_status(results);
}

}  // namespace ulpgate
