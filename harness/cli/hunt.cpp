#include "explore/hunt.h"

#include <algorithm>

#include "cli/flags.h"
#include "cli/run.h"
#include "ops/op.h"
#include "report/hunt.h"
#include "report/terminal.h"
#include "report/wording.h"
#include "schedule/own_ops.h"
#include "support/interrupt.h"

namespace ulpgate {
namespace {

constexpr int64_t most_seeds = int64_t{1} << 40;

HuntOptions hunt_options(const Arguments& arguments) {
  const int64_t default_seeds = !arguments.time.empty() ? most_seeds
                                : arguments.op.empty()  ? 100
                                                        : 1000;
  HuntOptions options = {
      run_options(arguments),
      arguments.seeds.empty() ? default_seeds
                              : parse_number<int64_t>("--seeds", arguments.seeds, 1, most_seeds),
      arguments.repeats.empty()
          ? 1
          : parse_number<int64_t>("--repeats", arguments.repeats, 1, most_seeds),
      arguments.time.empty() ? 1e9 : parse_number("--time", arguments.time, 0.001, 1e9),
      {}};
  for (const std::string& size : comma_list(arguments.batch_sizes))
    options.batch_sizes.push_back(parse_number<int64_t>("--batch-sizes", size, 0, max_elements));
  return options;
}

Words chosen_ops(const std::string& patterns) {
  Words ops;
  for (const std::string& pattern : comma_list(patterns)) {
    Words matching = op_names();
    std::erase_if(matching, [&](const std::string& op) { return !glob_match(pattern, op); });
    if (matching.empty()) throw InputError(unknown_word("op", pattern, op_names()));
    std::ranges::copy_if(matching, std::back_inserter(ops),
                         [&](auto& op) { return !contains(ops, op); });
  }
  return ops;
}

std::vector<DType> chosen_types(const std::string& names) {
  std::vector<DType> dtypes;
  for (const std::string& name :
       comma_list(names.empty() ? "f32,f32,f32,f32,f32,bf16,f16,f64" : names))
    dtypes.push_back(type_named(name));
  return dtypes;
}

int report(const Hunted& hunted, const Arguments& arguments, Console& console) {
  const Results& results = hunted.results;
  for (const HuntRow& row : hunted.rows) {
    for (const std::string& line : describe(row)) console.line(printable(line));
  }
  TerminalReport report(console, {});
  report.start(results, results.platforms, 0);
  const int64_t failing = count_failing(results);
  for (const Result& result : results.results) {
    if (fails_run(result, results) || arguments.verbose) report.show(result);
  }
  const auto [state, colour] = state_of(results);
  console.line(fmt::format("{}  {} in {}", console.paint(state, colour),
                           counted(failing, "finding"), counted(results.trials->trials, "trial")));
  return exit_status_of(results);
}

int hunt_on(const Targets& targets, const Arguments& arguments,
            const std::function<Hunted(const HuntOptions&)>& search) {
  HuntOptions options = hunt_options(arguments);
  options.run.jobs = jobs_for(targets, options.run);
  ReportFiles files(arguments);
  Console console;
  std::mutex console_mutex;
  options.on_explaining = [&](const Job& job) {
    const std::scoped_lock lock(console_mutex);
    console.line(printable(
        fmt::format("{} failed on {}; seeking the cause", job.instance.id(), job.target->key)));
  };
  for (const std::string& note : targets.left_out) console.line("left out  " + note);
  catch_interrupts();
  Results nothing_yet = empty_results(targets);
  nothing_yet.compared = false;
  options.run.publishing.keep = files.begin(nothing_yet);
  console.status("hunting; Ctrl-C reports what was found so far");
  const Hunted hunted = search(options);
  const int status = report(hunted, arguments, console);
  files.write(hunted.results);
  require_opened(targets, target_request(arguments));
  return files.status(status);
}

int hunt(const Arguments& arguments) {
  if (arguments.op.empty()) {
    if (!arguments.dtype.empty())
      reject("--dtype goes with --op; for cases, use --filter '*:bf16:*'");
    const Plan plan(selection(arguments));
    require_known_ops(plan.own_op_jobs());
    return hunt_on(plan.targets(), arguments,
                   [&](const HuntOptions& options) { return hunt_cases(plan, options); });
  }
  if (!arguments.paths.empty() || !arguments.filters.empty() || !arguments.batch_sizes.empty() ||
      !arguments.shard.empty()) {
    reject("--op generates its own cases, so it takes no path, --filter, --shard or --batch-sizes");
  }
  const Words ops = chosen_ops(arguments.op);
  const std::vector<DType> dtypes = chosen_types(arguments.dtype);
  const Targets targets = find_targets(target_request(arguments));
  return hunt_on(targets, arguments, [&](const HuntOptions& options) {
    return hunt_ops(ops, dtypes, targets, options);
  });
}

Command hunt_command() {
  return {"hunt", "Search seeds, repeats, batch sizes, variants or generated cases for failures",
          "  ulpgate hunt cases/bert.json --seeds 1000 --threads 1,2\n"
          "  ulpgate hunt --op matmul --backend onednn --time 30",
          shared_flags({"PATH", "--filter", "--shard", "--jobs", "--artifacts", "--baselines",
                        "--verbose"}) +
              target_flags() + report_flags() +
              Flags{{"--seeds", "N",
                     "Seeds to try (default: 100; with --op, 1000; with --time, no limit)",
                     &Arguments::seeds},
                    {"--repeats", "N", "Calls on each input (default: 1, and 2 for the first seed)",
                     &Arguments::repeats},
                    {"--time", "S",
                     "Stop searching after so many seconds; seeking causes gets as long again",
                     &Arguments::time},
                    {"--batch-sizes", "N,...", "In place of those that the cases list",
                     &Arguments::batch_sizes},
                    {"--op", "GLOB,...", "Generate cases for these ops", &Arguments::op},
                    {"--dtype", "TYPE,...",
                     "The types of generated cases; narrow ones make quantised operands (default: "
                     "f64 to bf16, mostly f32)",
                     &Arguments::dtype}},
          hunt};
}

const RegisterCommand registered_hunt(hunt_command);

}  // namespace
}  // namespace ulpgate
