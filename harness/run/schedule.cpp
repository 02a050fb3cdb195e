#include "run/schedule.h"

#include <algorithm>
#include <atomic>
#include <future>

#include "run/lane.h"
#include "support/interrupt.h"

namespace ulpgate {
namespace {

std::string repro_line(const Job& job, const RunOptions& options) {
  const Variant& variant = job.target->launch.variant;
  const Path& file = job.instance.source->file;
  Words words = {options.program,   "run",       path_argument(file), "--filter",
                 job.instance.id(), "--backend", job.target->argument};
  // The ISA that was best here need not be where the line is pasted.
  const std::string isa = job.target->platform.fingerprint.get("isa");
  if (isa != "generic" && job.target->platform.fingerprint.get("device") == "cpu") {
    words.insert(words.end(), {"--isa", isa});
  }
  words.insert(words.end(), {"--threads", std::to_string(variant.threads)});
  words.insert(words.end(), options.repro_flags.begin(), options.repro_flags.end());
  return shell_line(words);
}

}  // namespace

Results run_plan(const Plan& plan, const RunOptions& options,
                 const std::function<void(const Result&)>& on_result) {
  const std::vector<Job>& jobs = plan.jobs();
  std::vector<std::optional<Result>> finished(jobs.size());
  MemoryGate memory(usable_memory());
  std::atomic<size_t> next_job = 0;
  size_t next_shown = 0;
  std::mutex mutex;

  const auto work = [&] {
    Lane lane(memory, options.rejudge);
    try {
      for (size_t i = next_job++; i < jobs.size(); i = next_job++) {
        throw_if_interrupted();
        Result result = lane.run(jobs[i]);
        if (fails_run(result, {options.strict}) || result.verdict == Verdict::xfail) {
          result.repro = repro_line(jobs[i], options);
        }
        const std::scoped_lock lock(mutex);
        finished[i] = std::move(result);
        while (next_shown < jobs.size() && finished[next_shown]) on_result(*finished[next_shown++]);
      }
    } catch (const Interrupted&) {
      return;
    } catch (...) {
      next_job = jobs.size();
      throw;
    }
  };
  std::vector<std::future<void>> lanes(std::min<size_t>(options.jobs, jobs.size()));
  for (std::future<void>& lane : lanes) lane = std::async(std::launch::async, work);
  for (std::future<void>& lane : lanes) lane.get();

  Results results;
  results.strict = options.strict;
  results.interrupted = next_shown < jobs.size();
  for (const Target& target : plan.targets().usable)
    results.platforms[target.key] = target.platform;
  for (size_t i = 0; i < jobs.size(); ++i) {
    if (!finished[i]) continue;
    if (i >= next_shown) on_result(*finished[i]);
    results.results.push_back(*std::move(finished[i]));
  }
  return results;
}

}  // namespace ulpgate
