#include "cli/run.h"

#include "baseline/store.h"
#include "cli/flags.h"
#include "report/terminal.h"
#include "schedule/own_ops.h"
#include "support/error.h"
#include "support/interrupt.h"

namespace ulpgate {
namespace {

int run(const Arguments& arguments) {
  Console console;
  return run_selected(arguments, console, Purpose::judging,
                      [](const Results& results, const Suite&) { return exit_status_of(results); });
}

Command run_command() {
  return {"run", "Run cases, judge them, and diff them against the baselines",
          "  ulpgate run\n"
          "  ulpgate run cases/bert.json --backend onednn --isa avx2 --threads 1,2\n"
          "  ulpgate run --filter 'resnet50/*' --json results.json",
          running_flags() + shared_flags({"--strict", "--fail-on", "--bisect"}) +
              Flags{{"--repeats", "N", "Call each kernel so many more times, baseline or not",
                     &Arguments::repeats}},
          run};
}

const RegisterCommand registered_run(run_command);

}  // namespace

int run_selected(const Arguments& arguments, Console& console, Purpose purpose,
                 const std::function<int(const Results&, const Suite&)>& then) {
  RunOptions options = run_options(arguments);
  if (purpose == Purpose::judging && !options.rejudge) options.sampling = Sampling::if_large;
  if (!arguments.repeats.empty())
    options.extra_calls = parse_number<int64_t>("--repeats", arguments.repeats, 0, INT32_MAX);
  options.may_be_recorded = purpose == Purpose::recording || !arguments.json.empty();
  const Selection selected = selection(arguments);
  const Plan plan(selected);
  require_known_ops(plan.own_op_jobs());
  for (const Target& target : plan.targets().usable) {
    if (arguments.bisect) require_opened(target);
    if (purpose == Purpose::recording && target.key != target.platform.name) {
      reject("two of these back ends or variants share the platform {}; record one at a time",
             target.platform.name);
    }
  }
  ReportFiles files(arguments);
  for (const std::string& note : plan.targets().left_out) console.line("left out  " + note);

  catch_interrupts();
  Results results = empty_results(plan.targets());
  static_cast<Policy&>(results) = options.publishing.policy;
  results.shard = selected.shard;
  results.missing = plan.missing();
  options.publishing.keep = files.begin(results);
  const bool warns = purpose == Purpose::judging && stored_platforms(selected.baselines).empty();
  TerminalReport report(console, {arguments.verbose, purpose == Purpose::recording,
                                  warns ? selected.baselines.string() : ""});
  report.start(results, results.platforms, std::ssize(plan.jobs()));
  results.results = run_plan(plan, options, [&](const Result& result) { report.add(result); });
  results.interrupted = results.results.size() < plan.jobs().size();
  report.finish(results);
  files.write(results);
  const int status = then(results, plan.suite());
  require_opened(plan.targets(), selected.targets);
  return files.status(status);
}

Results empty_results(const Targets& targets) {
  Results results;
  for (const Target& target : targets.usable) results.platforms[target.key] = target.platform;
  return results;
}

int incomplete_status(const Results& results) {
  // As a shell reports a command that the signal killed.
  if (results.interrupted) return 128 + interrupt_signal();
  return ran_nothing(results) ? exit_status::bad_input : exit_status::ok;
}

int exit_status_of(const Results& results) {
  const bool failed = count_failing(results) > 0 || fails_on_missing(results);
  return failed && !results.interrupted ? exit_status::failed : incomplete_status(results);
}

}  // namespace ulpgate
