#include "referee.h"

#include <fmt/format.h>

#include <algorithm>

#include "advice.h"
#include "call/worker_kernel.h"
#include "report/findings.h"

namespace ulpgate {

Referee::Referee(const Targets& targets) : targets_(targets) {
  for (const Target& target : targets.usable)
    workers_[&target] = std::make_shared<Worker>(target.launch);
}

void Referee::play(Contest contest) {
  contest_ = std::move(contest);
  played_.clear();
  const Instance instance = instances_on(contest_.source, {}).front();
  const Problem& problem = problems_[ulpgate_check] = problem_of(instance);
  if (contest_.twin) problems_[twin_check] = problem_of(instances_on(*contest_.twin, {}).front());
  const Peers peers(problem, make_inputs(instance, problem),
                    contest_.eager ? run(ulpgate_check, *contest_.eager).outputs : Tensors());
  for (const Entry& entry : contest_.correct) play_correct(entry, peers);
  rounding_digests_.clear();
  std::stable_partition(contest_.faulty.begin(), contest_.faulty.end(), [&](const Entry& entry) {
    return !true_declarations(entry.fault, problem).empty();
  });
  for (const Entry& entry : contest_.faulty) play_faulty(entry, peers);
}

void Referee::play_correct(const Entry& entry, const Peers& peers) {
  Attempt done = run(ulpgate_check, entry);
  const bool is_library =
      entry.backend != contest_.correct.front().backend && entry.backend != gpu_model_backend;
  if (is_library && done.verdict() == Verdict::skip) return;
  // A method that changes no bit here is no further run.
  if (!entry.method.empty() && !is_wrong(done.verdict()) &&
      done.record.output_digest == played_.front().attempts.at(ulpgate_check).record.output_digest)
    return;
  std::vector<double> errors = peers.rms_errors(done.outputs);
  Attempts attempts = with_twin(entry, std::move(done));
  score.groups[contest_.group].correct.merge(tally_of(attempts, peers));
  score.library_runs += is_library ? 1 : 0;
  for (const auto& [check, judged] : attempts) {
    if (!is_wrong(judged.verdict()) && judged.verdict() != Verdict::skip) continue;
    const Words why = describe(run(check, entry, Explain::briefly).findings);
    score.alarms.push_back(fmt::format("{} on {}: {}\n  {}", label(check, entry), entry.backend,
                                       contest_.details, join(why, "\n  ")));
  }
  played_.push_back({entry, std::move(attempts), std::move(errors)});
}

void Referee::play_faulty(const Entry& entry, const Peers& peers) {
  Attempt done = run(ulpgate_check, entry, Explain::briefly);
  if (done.reused) return;
  // It would count as a catch.
  if (done.findings.has(CallFailure::Kind::harness_error)) {
    score.alarms.push_back(fmt::format("{} with {}: {}", label(ulpgate_check, entry), entry.fault,
                                       join(describe(done.findings), "\n  ")));
  }
  if (done.verdict() == Verdict::fail) score_advice(entry, done);
  const std::vector<double> errors = peers.rms_errors(done.outputs);
  if (!stands_out(entry, errors, faint_ratio)) return;
  const Attempts attempts = with_twin(entry, std::move(done));
  const Tally tally = tally_of(attempts, peers);
  Tallies& group = score.groups[contest_.group];
  group.with_faint.merge(tally);
  if (!stands_out(entry, errors, counting_ratio)) return;
  group.faulty.merge(tally);
  ++score.kinds[entry.fault];
  const std::string& check = contest_.twin ? twin_check : ulpgate_check;
  if (tally.objections.of(check) == 0) score.misses[entry.fault].push_back(label(check, entry));
}

// A fault is a legitimate rounding where a true declaration of it makes it pass. A bug that gives
// such a rounding's very bits is not counted.
void Referee::score_advice(const Entry& entry, const Attempt& failed) {
  const std::string& digest = failed.record.output_digest;
  std::vector<Arithmetic> truths = true_declarations(entry.fault, problems_.at(ulpgate_check));
  if (truths.empty() && rounding_digests_.contains(digest)) return;
  if (only_rounds_outputs(entry.fault, failed.outputs,
                          played_.front().attempts.at(ulpgate_check).outputs))
    truths.clear();
  const Arithmetic advised = advised_in(failed.findings);
  const bool turns_green = advised != Arithmetic() && passes_declaring(entry, advised);
  const bool is_right = turns_green && std::ranges::any_of(truths, [&](const Arithmetic& truth) {
                          return !looser(advised, truth);
                        });
  const auto passes = [&](const Arithmetic& truth) { return passes_declaring(entry, truth); };
  const std::string example = label(ulpgate_check, entry) + " " + describe(advised);
  if (is_right || std::ranges::any_of(truths, passes)) {
    rounding_digests_.insert(digest);
    ++score.advice.roundings[entry.fault];
    if (!is_right) score.advice.undeclared[entry.fault].push_back(example);
  } else {
    ++score.advice.bugs[entry.fault];
    if (turns_green) score.advice.hidden[entry.fault].push_back(example);
  }
}

bool Referee::passes_declaring(Entry entry, const Arithmetic& added) {
  entry.arithmetic = loosest(entry.arithmetic, added);
  return run(ulpgate_check, entry).verdict() == Verdict::pass;
}

bool Referee::stands_out(const Entry& entry, const std::vector<double>& errors,
                         double ratio) const {
  for (size_t i = 0; i < errors.size(); ++i) {
    double worst = 0;
    for (const Played& correct : played_) {
      const Arithmetic& declared = correct.entry.arithmetic;
      if (declared == entry.arithmetic || declared == Arithmetic())
        worst = std::max(worst, correct.errors[i]);
    }
    if (errors[i] > ratio * worst) return true;
  }
  return false;
}

Attempt Referee::run(const std::string& check, const Entry& entry, Explain explain) {
  Case& source = check == twin_check ? *contest_.twin : contest_.source;
  const Problem& problem = problems_.at(check);
  Options& options = source.options[entry.backend] = {};
  if (!entry.method.empty()) options["method"] = entry.method;
  if (!entry.fault.empty()) options["fault"] = entry.fault;
  // Its one method splits K, as libraries do without saying so.
  if (entry.backend == gpu_model_backend)
    options = {{"promote_every",
                std::to_string(entry.method.empty() ? entry.arithmetic.promote_every : 320)}};
  source.settings.arithmetic = entry.arithmetic;
  const Target& target = *std::ranges::find_if(targets_.usable, [&](const Target& each) {
    const std::string& gpu = each.launch.variant.gpu;
    return each.platform.backend == entry.backend &&
           (gpu.empty() || entry.arithmetic.tensor_cores.contains(gpu));
  });
  Job job = {&target, instances_on(source, target.platform).front()};
  // Outputs that have passed already take the baselines' shortcut, and are not judged again.
  const std::string digest = blank_attempt(job, problem).record.problem_digest;
  std::vector<BaselineLine> passed;
  for (const Played& correct : played_) {
    const Attempt& known = correct.attempts.at(check);
    passed.push_back({known.verdict(), known.record});
    passed.back().record.problem_digest = digest;
  }
  job.stored = passed;
  const auto open = [&](const KernelRequest& request) {
    return kernel_in(
        request.fresh_worker ? std::make_shared<Worker>(target.launch) : workers_.at(&target),
        request.problem, job.options(), 1 << 30);
  };
  Attempt done = attempt(open, job, problem, {.explain = explain, .keep_tensors = true});
  if (done.verdict() == Verdict::crash) workers_[&target] = std::make_shared<Worker>(target.launch);
  return done;
}

Referee::Attempts Referee::with_twin(const Entry& entry, Attempt done) {
  Attempts attempts;
  attempts.emplace(ulpgate_check, std::move(done));
  if (contest_.twin) attempts.emplace(twin_check, run(twin_check, entry));
  return attempts;
}

Tally Referee::tally_of(const Attempts& attempts, const Peers& peers) const {
  Tally tally = {1};
  for (const auto& [check, done] : attempts) {
    tally.objections[check] = is_wrong(done.verdict()) ? 1 : 0;
    tally.inconclusive[check] = done.verdict() == Verdict::inconclusive ? 1 : 0;
  }
  if (contest_.twin) return tally;
  const Attempt& done = attempts.at(ulpgate_check);
  if (!contest_.eager)
    tally.objections["exact integers only"] = done.record.probe == "fail" ? 1 : 0;
  for (const auto& [check, objects] : peers.objections(done.outputs))
    tally.objections[check] = objects ? 1 : 0;
  return tally;
}

std::string Referee::label(const std::string& check, const Entry& entry) const {
  return fmt::format("`{}:{}{}`{}", contest_.source.name, name_of(contest_.source.dtypes.front()),
                     entry.method.empty() ? "" : " " + entry.method,
                     check == twin_check ? " by formula" : "");
}

}  // namespace ulpgate
