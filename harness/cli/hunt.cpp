#include "explore/hunt.h"

#include <algorithm>

#include "cli/flags.h"
#include "ops/op.h"
#include "report/terminal.h"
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
       comma_list(names.empty() ? "f32,f32,f32,f32,f32,bf16,f16,f64" : names)) {
    if (!contains(float_type_names, name))
      throw InputError(unknown_word("type", name, float_type_names));
    dtypes.push_back(
        static_cast<DType>(std::ranges::find(float_type_names, name) - float_type_names.begin()));
  }
  return dtypes;
}

Hunted search(const Arguments& arguments) {
  const HuntOptions options = hunt_options(arguments);
  if (arguments.op.empty()) {
    if (!arguments.dtype.empty())
      reject("--dtype goes with --op; for cases, use --filter '*:bf16:*'");
    const Plan plan(selection(arguments));
    catch_interrupts();
    return hunt_cases(plan, options);
  }
  if (!arguments.paths.empty() || !arguments.filters.empty() || !arguments.batch_sizes.empty() ||
      !arguments.shard.empty()) {
    reject("--op generates its own cases, so it takes no path, --filter, --shard or --batch-sizes");
  }
  const Words ops = chosen_ops(arguments.op);
  const std::vector<DType> dtypes = chosen_types(arguments.dtype);
  const Targets targets = find_targets(target_request(arguments));
  catch_interrupts();
  return hunt_ops(ops, dtypes, targets, options);
}

int hunt(const Arguments& arguments) {
  require_report_files(arguments);
  Console console;
  console.status("hunting; Ctrl-C reports what was found so far");
  const Hunted hunted = search(arguments);
  const Results& results = hunted.results;
  for (const std::string& line : hunted.summary) console.line(printable(line));
  TerminalReport report(console, {});
  report.start(results, results.platforms, 0);
  const auto failing = std::ranges::count_if(
      results.results, [&](auto& result) { return fails_run(result, results); });
  for (const Result& result : results.results) {
    if (fails_run(result, results) || arguments.verbose) report.show(result);
  }
  console.line(fmt::format("{}  {} in {}",
                           results.interrupted  ? "INTERRUPTED"
                           : failing > 0        ? console.paint("FAILED", Colour::red)
                           : hunted.trials == 0 ? "NOTHING RAN"
                                                : console.paint("OK", Colour::green),
                           counted(failing, "finding"), counted(hunted.trials, "trial")));
  write_report_files(arguments, results);
  if (results.interrupted) return 128 + interrupt_signal();
  return failing > 0          ? exit_status::failed
         : hunted.trials == 0 ? exit_status::bad_input
                              : exit_status::ok;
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
                    {"--time", "S", "Stop searching after so many seconds", &Arguments::time},
                    {"--batch-sizes", "N,...", "In place of those that the cases list",
                     &Arguments::batch_sizes},
                    {"--op", "GLOB,...", "Generate cases for these ops", &Arguments::op},
                    {"--dtype", "TYPE,...",
                     "The types of generated cases (default: all, mostly f32)", &Arguments::dtype}},
          hunt};
}

const RegisterCommand registered(hunt_command);

}  // namespace
}  // namespace ulpgate
