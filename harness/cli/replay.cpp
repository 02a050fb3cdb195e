// repro and shrink, which start from the same sources.
#include "explore/replay.h"

#include <fstream>

#include "cases/sweep.h"
#include "cases/write_case.h"
#include "cli/flags.h"
#include "cli/run.h"
#include "conclude/conclude.h"
#include "explore/shrink.h"
#include "explore/simpler.h"
#include "report/findings.h"
#include "report/replay.h"
#include "report/terminal.h"
#include "report/wording.h"
#include "schedule/flakiness.h"

namespace ulpgate {
namespace {

constexpr const char* shrunk_suffix = "/shrunk";

std::vector<Replay> replays_of(const Arguments& arguments) {
  if (arguments.paths.size() != 1) reject("name one results file, bundle, folder or instance id");
  Arguments lookup = arguments;
  lookup.paths = arguments.cases;
  const std::vector<Path> cases = case_paths(lookup);
  return find_replays({arguments.paths.front(), cases, arguments.filters, arguments.after,
                       target_request(arguments), baselines_folder(arguments, cases)});
}

// As the flags say, or else as a flaky result needs. One worker can make the calls of them all.
Effort effort_for(const Arguments& arguments, const Replay& replay, bool in_one_worker) {
  const bool flaky = replay.recorded && replay.recorded->verdict == Verdict::flaky;
  Effort effort = flaky && arguments.repeats.empty() ? replay.recorded->effort : Effort{1, 2};
  if (!arguments.repeats.empty())
    effort.calls = parse_number<int64_t>("--repeats", arguments.repeats, 1, INT32_MAX);
  if (!arguments.workers.empty())
    effort.workers = parse_number<int64_t>("--workers", arguments.workers, 1, INT32_MAX);
  return in_one_worker ? Effort{1, effort.workers * effort.calls} : effort;
}

// A commit that lacks the kernel is neither good nor bad, unless that lack is what is sought.
bool is_untestable(const Replay& replay, const Result& result) {
  return result.judged == Verdict::skip &&
         (!replay.recorded || replay.recorded->judged != Verdict::skip);
}

// One instance has no pool, but the same bits are the same loss.
Words recorded_losses(const Replay& replay, const Attempt& done) {
  if (!replay.recorded || replay.recorded->record.output_digest != done.record.output_digest)
    return {};
  Words outputs;
  for (const Finding& finding : replay.recorded->findings) {
    if (finding.verdict == Verdict::regressed) outputs.push_back(finding.output);
  }
  return outputs;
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

Flags replay_flags() {
  return Flags{
             {"SOURCE", "",
              "A results file, a bundle, a folder of either, an instance's id, or a case as JSON",
              &Arguments::paths},
             {"--repeats", "N", "Calls on the input, for a failure that comes and goes",
              &Arguments::repeats},
             {"--workers", "N", "Fresh workers that each make those calls", &Arguments::workers}} +
         shared_flags({"--cases", "--filter"}) + target_flags();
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

Command shrink_command() {
  return {"shrink", "Print the smallest case that fails as the source's first failure does",
          "  ulpgate shrink results.json --output cases/bug.json",
          replay_flags() +
              Flags{{"--output", "FILE", "Write the case file there too", &Arguments::output}},
          shrink_failure};
}

const RegisterCommand registered_repro(repro_command);
const RegisterCommand registered_shrink(shrink_command);

}  // namespace
}  // namespace ulpgate
