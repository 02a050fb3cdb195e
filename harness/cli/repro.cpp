#include "cli/flags.h"
#include "cli/replays.h"
#include "cli/run.h"
#include "conclude/conclude.h"
#include "report/findings.h"
#include "report/replay.h"
#include "report/terminal.h"
#include "report/wording.h"
#include "schedule/flakiness.h"

namespace ulpgate {
namespace {

// A commit that lacks the kernel is neither good nor bad, unless that lack is what is sought.
bool is_untestable(const Replay& replay, const Result& result) {
  return result.judged == Verdict::skip &&
         (!replay.recorded || replay.recorded->judged != Verdict::skip);
}

// A library can be opened only once in a process.
void move_in_process(std::vector<Replay>& replays) {
  if (replays.size() > 1)
    reject("--in-process runs one failure, and there are {}; choose with --filter and --backend",
           replays.size());
  Launch& launch = replays.front().target.launch;
  if (!launch.variant.cpu.empty() || !launch.variant.launcher.empty()) {
    reject("--in-process has no worker to emulate or launch; add {}",
           launch.variant.cpu.empty() ? "--variant default" : "--cpu native");
  }
  if (is_python(launch.plugin))
    reject(
        "--in-process cannot load a Python back end; call it on the tensors of a bundle instead");
  launch.in_process = true;
}

int repro(const Arguments& arguments) {
  std::vector<Replay> replays = replays_of(arguments);
  if (arguments.in_process) move_in_process(replays);
  Publishing publishing = run_options(arguments).publishing;
  ReportFiles files(arguments);
  Results results;
  static_cast<Policy&>(results) = publishing.policy;
  for (const Replay& replay : replays) {
    if (arguments.bisect) require_opened(replay.target);
    // A pass on another architecture says nothing of this commit.
    if (arguments.bisect && !replay.why_not_its_architecture.empty())
      throw Unavailable(replay.why_not_its_architecture);
    results.platforms[replay.target.key] = replay.target.platform;
  }
  publishing.keep = files.begin(results);
  Console console;
  TerminalReport report(console, {.verbose = true});
  report.start(results, results.platforms, 0);
  MemoryGate memory(usable_memory());
  Executor executor(memory);
  for (const Replay& replay : replays) {
    const Job job = replay.job();
    const Effort effort = effort_for(arguments, replay, arguments.in_process);
    const AttemptOptions options = {.rejudge = true,
                                    .keep_tensors = wants_tensors(job, publishing.evidence),
                                    .repeats = effort.calls - 1};
    std::vector<Job> before;
    before.reserve(replay.before.size());
    for (const Instance& instance : replay.before) before.push_back({job.target, instance});
    const Attempt done = attempt_in_fresh_workers(executor, job, options, effort.workers, before);
    publishing.describe = [&](Result& result, const Platform& platform) {
      put_into_words(result, platform);
      std::ranges::move(compare_with_record(replay, result), std::back_inserter(result.message));
    };
    Result result =
        publish(conclude(job, done, recorded_losses(replay, done)), job, done, publishing);
    // Only the source has the line that it was held to.
    if (replay.recorded && !replay.stored.empty() && !result.repro.empty()) {
      result.repro = shell_line({arguments.program, "repro", path_argument(arguments.paths.front()),
                                 "--filter", result.id, "--backend", replay.target.argument});
    }
    report.show(result);
    results.results.push_back(result);
    if (arguments.bisect && is_untestable(replay, result))
      throw Unavailable("the kernel did not run");
  }
  files.write(results);
  for (const Replay& replay : replays)
    require_opened({{replay.target}, {}}, target_request(arguments));
  return files.status(exit_status_of(results));
}

Command repro_command() {
  return {"repro", "Replay a failure, and say whether it is the same one",
          "  ulpgate repro results.json\n"
          "  ulpgate repro bert/gelu:f32:seed=7 --backend onednn --isa avx2 --threads 2\n"
          "  gdb --args ulpgate repro artifacts/BUNDLE --in-process\n"
          "  git bisect run sh -c 'cmake --build build || exit 125; ulpgate repro "
          "/tmp/results.json --bisect'",
          replay_flags() +
              shared_flags({"--baselines", "--platform", "--strict", "--fail-on", "--bisect",
                            "--artifacts"}) +
              report_flags() +
              Flags{{"--after", "ID", "Run this instance first, in the same worker; repeatable",
                     &Arguments::after},
                    {"--in-process", "", "Run the kernel in this process, for a debugger",
                     &Arguments::in_process}},
          repro};
}

const RegisterCommand registered_repro(repro_command);

}  // namespace
}  // namespace ulpgate
