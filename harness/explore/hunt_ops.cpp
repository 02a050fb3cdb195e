#include <fmt/format.h>

#include <algorithm>
#include <list>
#include <set>

#include "cases/generate.h"
#include "conclude/conclude.h"
#include "explore/hunt.h"
#include "explore/root_cause.h"
#include "explore/shrink.h"
#include "problem/quantisation.h"
#include "support/interrupt.h"

namespace ulpgate {
namespace {

constexpr int64_t calls_to_shrink_a_race = 200;

// What is unusual about a case. Those that are left after shrinking are what its fault needs.
std::set<std::string> features_of(const Job& job) {
  const Problem problem = problem_of(job.instance);
  const Op& op = *op_of(problem);
  const Words later = op.later_forms ? op.later_forms(problem) : Words();
  std::set<std::string> features(later.begin(), later.end());
  if (problem.dtype != DType::f32) features.insert(name_of(problem.dtype));
  if (!problem.epilogue.empty()) features.insert("an epilogue");
  if (job.target->launch.variant.threads > 1) features.insert("several threads");
  for (const auto& [name, input] : problem.inputs) {
    if (element_count(input.shape) == 0) features.insert("an empty tensor");
    if (input.strides) features.insert("input strides");
    if (name == "bias") features.insert("a bias");
  }
  for (const Operands* operands : {&problem.inputs, &problem.outputs}) {
    for (const auto& [name, operand] : *operands) {
      const bool is_operand = !holds_indices(op.kind_of(name)) &&
                              !contains(op.optional_outputs, name) &&
                              uses_as_parameter(problem, name).empty();
      if (is_operand && operand.dtype != problem.dtype)
        features.insert(name + " in " + name_of(operand.dtype));
      if (!operand.quantisation.scale.empty()) features.insert("a scale of " + name);
      if (!operand.quantisation.zero_point.empty()) features.insert("a zero point of " + name);
    }
  }
  for (const auto& [name, output] : problem.outputs) {
    if (!output.alias.empty()) features.insert("an output in place");
    if (output.alias.empty() && output.strides) features.insert("output strides");
  }
  return features;
}

// Failures of one op, build, architecture and kernel, with the same symptom, that have all of these
// features.
struct FailureKind {
  Failure example;
  std::set<std::string> features;
  int64_t round;
  RootCause root_cause;
  int64_t count = 1;

  bool covers(const Job& job, const Attempt& attempt) const {
    return job.instance.source->op == example.source.op &&
           job.target->launch.plugin == example.target.launch.plugin &&
           symptom_of(attempt.findings) == symptom_of(example.attempt.findings) &&
           attempt.record.implementation == example.attempt.record.implementation &&
           std::ranges::includes(features_of(job), features);
  }
};

struct Tally {
  Rate rate;
  int64_t unsupported = 0;
};

class OpHunt {
 public:
  OpHunt(const Words& ops, const std::vector<DType>& dtypes, const Targets& targets,
         const HuntOptions& options)
      : ops_(ops),
        variety_{.dtypes = dtypes, .odd_forms = true},
        targets_(targets.usable),
        options_(options),
        countdown_(options) {}

  Hunted run() {
    on_executors(
        options_.run.jobs, [&](Executor& executor) { search(executor); },
        [&] { countdown_.stop(); });
    Hunted hunted;
    hunted.results.compared = false;
    hunted.results.interrupted = interrupt_signal() != 0;
    hunted.results.trials = Rate();
    for (const auto& [key, tally] : tallies_) {
      *hunted.results.trials += tally.rate;
      hunted.rows.push_back({key.first, key.second->key, tally.rate, tally.unsupported});
    }
    for (const Target& target : targets_) hunted.results.platforms[target.key] = target.platform;
    kinds_.sort([](const FailureKind& a, const FailureKind& b) { return a.round < b.round; });
    for (FailureKind& kind : kinds_) add_finding(hunted.results, kind);
    return hunted;
  }

 private:
  void search(Executor& executor) {
    while (const std::optional<int64_t> round = countdown_.next()) {
      for (const std::string& op : ops_) {
        try_case(executor, *find_op(op), variety_, *round);
        if (!find_op(op)->draw_later_forms) continue;
        Variety later = variety_;
        later.later_forms = true;
        try_case(executor, *find_op(op), later, *round);
      }
    }
  }

  void try_case(Executor& executor, const Op& op, const Variety& variety, int64_t round) {
    const Case source = generated_case(op, round + 1, variety);
    for (const Target& target : targets_)
      trial(executor, {&target, instances_on(source, target.platform).front()}, round);
  }

  // The earliest round gives a kind its example, whichever executor gets there first.
  bool count_if_known(const Job& job, const Attempt& attempt, int64_t round, bool shrunk) {
    const auto known = std::ranges::find_if(kinds_, [&](const FailureKind& kind) {
      return kind.covers(job, attempt) &&
             (kind.round <= round || (shrunk && kind.features != features_of(job)));
    });
    if (known != kinds_.end()) ++known->count;
    return known != kinds_.end();
  }

  void trial(Executor& executor, const Job& job, int64_t round) {
    Attempt done = executor.attempt(
        job, {.explain = Explain::no, .repeats = std::max<int64_t>(options_.repeats - 1, 1)});
    std::unique_lock lock(mutex_);
    Tally& tally = tallies_[{job.instance.source->op, job.target}];
    ++(done.verdict() == Verdict::skip ? tally.unsupported : tally.rate.trials);
    if (!is_wrong(done.verdict())) return;
    ++tally.rate.failures;
    if (count_if_known(job, done, round, false)) return;
    lock.unlock();
    keep_sighting(job, done, options_.run.publishing);
    Failure failure = {*job.instance.source, *job.target, std::move(done)};
    const RootCause root_cause = explain_in_time(executor, job, failure);
    lock.lock();
    if (count_if_known(failure.job(), failure.attempt, round, true)) return;
    FailureKind kind = {failure, features_of(failure.job()), round, root_cause};
    const auto covered = [&](const FailureKind& narrower) {
      return kind.covers(narrower.example.job(), narrower.example.attempt);
    };
    for (const FailureKind& other : kinds_) kind.count += covered(other) ? other.count : 0;
    kinds_.remove_if(covered);
    kinds_.push_back(std::move(kind));
  }

  // Shrinks it and, if it is another architecture's, asks whether that is why. If this is cut
  // short, the failure is as small as it had become.
  RootCause explain_in_time(Executor& executor, const Job& job, Failure& failure) const {
    // Each step of shrinking a hang would wait for the timeout.
    if (symptom_of(failure.attempt.findings) == Symptom::timeout || job.target->open_error)
      return {};
    options_.on_explaining(job);
    try {
      const TimeLimit limit(countdown_.explaining_deadline());
      const bool repeats =
          is_wrong(executor.attempt_afresh(job, {.explain = Explain::no, .repeats = 0}).verdict());
      if (!repeats) failure.attempt.findings.add({Check::confirmation, Verdict::flaky});
      shrink(executor, failure,
             {.keep_tensors = wants_tensors(job, options_.run.publishing.evidence),
              .repeats = repeats ? 1 : calls_to_shrink_a_race});
      if (!repeats || !failure.target.launch.is_foreign()) return {};
      RootCause found = compare_variants(executor, failure.job());
      // The features have it already.
      std::erase_if(found.causes,
                    [](const Cause& cause) { return cause.kind == Cause::Kind::threads; });
      return found;
    } catch (const std::exception&) {
      executor.dismiss(failure.target);
      return {.cut_short = true};
    }
  }

  void add_finding(Results& results, FailureKind& kind) const {
    Target& target = kind.example.target;
    // Shrinking may have led to a variant that the hunt did not have.
    const auto same = std::ranges::find_if(results.platforms, [&](auto& other) {
      return other.second.name == target.platform.name &&
             other.second.fingerprint == target.platform.fingerprint;
    });
    target.key = same != results.platforms.end()
                     ? same->first
                     : fmt::format("{}#{}", target.platform.name, results.platforms.size() + 1);
    results.platforms[target.key] = target.platform;
    const Job job = kind.example.job();
    Result result = conclude(job, kind.example.attempt);
    if (!target.open_error) {
      result.depends_on.assign(kind.features.begin(), kind.features.end());
      for (const Cause& cause : kind.root_cause.causes)
        result.depends_on.push_back(name_of(cause.kind));
      result.root_cause = kind.root_cause;
      result.root_cause->shrunk_to = canonical_key(problem_of(job.instance));
    }
    result.rate = {kind.count, 0};
    for (const auto& [key, tally] : tallies_) {
      if (key.first == kind.example.source.op && key.second->launch.plugin == target.launch.plugin)
        result.rate->trials += tally.rate.trials;
    }
    results.results.push_back(
        publish_finding(std::move(result), job, kind.example.attempt, options_.run.publishing));
  }

  const Words& ops_;
  Variety variety_;
  const std::vector<Target>& targets_;
  const HuntOptions& options_;
  Countdown countdown_;
  std::mutex mutex_;
  std::map<std::pair<std::string, const Target*>, Tally> tallies_;
  std::list<FailureKind> kinds_;
};

}  // namespace

Hunted hunt_ops(const Words& ops, const std::vector<DType>& dtypes, const Targets& targets,
                const HuntOptions& options) {
  return OpHunt(ops, dtypes, targets, options).run();
}

}  // namespace ulpgate
