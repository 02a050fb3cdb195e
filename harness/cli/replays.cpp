#include "cli/replays.h"

#include "cli/flags.h"

namespace ulpgate {

std::vector<Replay> replays_of(const Arguments& arguments) {
  if (arguments.paths.size() != 1) reject("name one results file, bundle, folder or instance id");
  Arguments lookup = arguments;
  lookup.paths = arguments.cases;
  const std::vector<Path> cases = case_paths(lookup);
  return find_replays({arguments.paths.front(), cases, arguments.filters, arguments.after,
                       target_request(arguments), baselines_folder(arguments, cases)});
}

Effort effort_for(const Arguments& arguments, const Replay& replay, bool in_one_worker) {
  const bool flaky = replay.recorded && replay.recorded->verdict == Verdict::flaky;
  Effort effort = flaky && arguments.repeats.empty() ? replay.recorded->effort : Effort{1, 2};
  if (!arguments.repeats.empty())
    effort.calls = parse_number<int64_t>("--repeats", arguments.repeats, 1, INT32_MAX);
  if (!arguments.workers.empty())
    effort.workers = parse_number<int64_t>("--workers", arguments.workers, 1, INT32_MAX);
  return in_one_worker ? Effort{1, effort.workers * effort.calls} : effort;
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

Words recorded_losses(const Replay& replay, const Attempt& done) {
  if (!replay.recorded || replay.recorded->record.output_digest != done.record.output_digest)
    return {};
  Words outputs;
  for (const Finding& finding : replay.recorded->findings) {
    if (finding.verdict == Verdict::regressed) outputs.push_back(finding.output);
  }
  return outputs;
}

}  // namespace ulpgate
