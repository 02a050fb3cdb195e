#include "explore/shrink.h"

#include <fstream>

#include "cases/sweep.h"
#include "cases/write_case.h"
#include "cli/flags.h"
#include "cli/replays.h"
#include "cli/run.h"
#include "conclude/conclude.h"
#include "explore/simpler.h"
#include "report/findings.h"
#include "report/replay.h"
#include "report/wording.h"
#include "schedule/flakiness.h"

namespace ulpgate {
namespace {

constexpr const char* shrunk_suffix = "/shrunk";

// Such a file may be written again, though it is a case file.
bool holds_only_a_shrunk_case(const Path& file) {
  // Reading any other file would count it among the inputs.
  std::string first_line;
  if (std::filesystem::is_regular_file(file)) std::getline(std::ifstream(file), first_line);
  if (!first_line.starts_with("// On ")) return false;
  try {
    const std::vector<Case> cases = load_suite({file}).cases;
    return cases.size() == 1 && cases.front().name.ends_with(shrunk_suffix);
  } catch (const InputError&) {
    return false;
  }
}

int shrink_failure(const Arguments& arguments) {
  const std::vector<Replay> replays = replays_of(arguments);
  if (!arguments.output.empty()) {
    if (holds_only_a_shrunk_case(arguments.output)) {
      require_writable(arguments.output);
    } else {
      require_output("--output", arguments.output, arguments);
    }
  }
  MemoryGate memory(usable_memory());
  Executor executor(memory);
  bool regressed = false;
  for (const Replay& replay : replays) {
    require_opened(replay.target);
    for (const Path& input : {Path(arguments.paths.front()), replay.instance.source->file}) {
      std::error_code absent;
      if (std::filesystem::equivalent(arguments.output, input, absent))
        reject("--output {} would overwrite an input", printable(arguments.output));
    }
    if (replay.instance.source->graph)
      reject(
          "only a case of one op can be shrunk; the failure of steps names the op to write one "
          "for");
    const AttemptOptions options = {.rejudge = true,
                                    .repeats = effort_for(arguments, replay, true).calls - 1};
    Failure failure = {pinned(replay.instance), replay.target, {}};
    failure.attempt = executor.attempt_afresh(failure.job(), options);
    regressed =
        regressed ||
        conclude(replay.job(), failure.attempt, recorded_losses(replay, failure.attempt)).verdict ==
            Verdict::regressed;
    if (!is_wrong(failure.attempt.verdict())) continue;
    shrink(executor, failure, options);
    failure.source.name += shrunk_suffix;
    const Platform& platform = failure.target.platform;
    const std::string text =
        fmt::format("// On {}, with {}:\n// {}\n{}{}",
                    describe(platform, failure.attempt.record.implementation),
                    printable(shell_line(failure.target.launch.variant.flags())),
                    printable(describe(failure.attempt.findings).front()),
                    failure.lowered_sweep.empty()
                        ? ""
                        : "// The sweep fails down to " + describe(failure.lowered_sweep) + ".\n",
                    render_case_file(failure.job().instance));
    if (!arguments.output.empty()) write_file(arguments.output, text);
    std::fputs(text.c_str(), stdout);
    return exit_status::ok;
  }
  if (regressed) {
    reject(
        "a regressed result cannot be shrunk: it is right, and worse only than its baseline line, "
        "which a smaller case lacks; `repro --bisect` finds the commit");
  }
  reject(
      "nothing to shrink: it does not fail here on its own; `repro` says what could not be "
      "restored");
}

Command shrink_command() {
  return {"shrink", "Print the smallest case that fails as the source's first failure does",
          "  ulpgate shrink results.json --output cases/bug.json",
          replay_flags() +
              Flags{{"--output", "FILE", "Write the case file there too", &Arguments::output}},
          shrink_failure};
}

const RegisterCommand registered_shrink(shrink_command);

}  // namespace
}  // namespace ulpgate
