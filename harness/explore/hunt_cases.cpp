#include <algorithm>
#include <set>

#include "conclude/conclude.h"
#include "explore/hunt.h"
#include "explore/root_cause.h"
#include "ops/op.h"
#include "support/interrupt.h"

namespace ulpgate {
namespace {

struct Sighting {
  Job job;
  Attempt attempt;
  std::vector<Job> history;
};

// One case, type and batch size on one platform.
struct Cell {
  Job job;
  std::set<int64_t> listed_seeds = {};
  Rate rate = {};
  int64_t inconclusive = 0;
  bool finished = false;
  std::optional<Findings> skipped = {};
  std::map<Symptom, Sighting> sightings = {};  // the first of each

  // The listed seeds come first, then the others from 1.
  int64_t seed_of(int64_t round) const {
    if (round < std::ssize(listed_seeds)) return *std::next(listed_seeds.begin(), round);
    int64_t seed = round - std::ssize(listed_seeds) + 1;
    for (const int64_t listed : listed_seeds) seed += listed > 0 && listed <= seed ? 1 : 0;
    return seed;
  }

  bool is_like(const Cell& other) const {
    return job.target == other.job.target && job.instance.source == other.job.instance.source &&
           job.instance.dtype == other.job.instance.dtype;
  }

  bool differs_only_in_sweep(const Cell& other) const {
    const Instance& a = job.instance;
    const Instance& b = other.job.instance;
    return job.target == other.job.target && a.source->name == b.source->name &&
           a.dtype == b.dtype && a.batch == b.batch;
  }
};

// Like cells lie together.
std::vector<Cell> cells_of(const Plan& plan, const std::vector<int64_t>& batch_sizes) {
  std::vector<Cell> cells;
  std::map<std::tuple<const Target*, const Case*, DType, std::optional<int64_t>>, size_t> places;
  for (const Job& listed : plan.jobs()) {
    std::vector<std::optional<int64_t>> batches = {listed.instance.batch};
    if (listed.instance.batch && !batch_sizes.empty())
      batches.assign(batch_sizes.begin(), batch_sizes.end());
    for (const std::optional<int64_t> batch : batches) {
      Job job = {listed.target, listed.instance};
      job.instance.batch = batch;
      const auto [place, is_new] = places.try_emplace(
          {job.target, job.instance.source, job.instance.dtype, batch}, cells.size());
      if (is_new) {
        problem_of(job.instance);
        cells.push_back({job});
      }
      cells[place->second].listed_seeds.insert(job.instance.seed);
    }
  }
  return cells;
}

class CaseHunt {
 public:
  CaseHunt(const Plan& plan, const HuntOptions& options)
      : plan_(plan),
        options_(options),
        cells_(cells_of(plan, options.batch_sizes)),
        open_cells_(cells_.size()),
        countdown_(options) {}

  Hunted run() {
    on_executors(
        options_.run.jobs, [&](Executor& executor) { search(executor); },
        [&] { countdown_.stop(); });
    countdown_.end_search();
    hunted_.results.compared = false;
    hunted_.results.trials = Rate();
    for (const Target& target : plan_.targets().usable)
      hunted_.results.platforms[target.key] = target.platform;
    on_executors(
        1, [&](Executor& executor) { report(executor); }, [] {});
    hunted_.results.interrupted = interrupt_signal() != 0;
    return hunted_;
  }

 private:
  // A round takes one seed through every cell, so each case follows the others in a worker.
  void search(Executor& executor) {
    while (const std::optional<int64_t> round = countdown_.next()) {
      for (Cell& cell : cells_) {
        if (*round > 0 && countdown_.is_over()) return;
        trial(executor, cell, *round);
      }
    }
  }

  void trial(Executor& executor, Cell& cell, int64_t round) {
    std::unique_lock lock(mutex_);
    if (cell.finished) return;
    Job job = cell.job;
    job.instance.seed = cell.seed_of(round);
    // A repeat hardly depends on the seed, and a diagnosis is wanted only for the first failures.
    const bool thorough = round == 0 || job.instance.source->deterministic;
    const AttemptOptions options = {
        .explain = cell.rate.failures < 2 ? Explain::yes : Explain::no,
        .keep_tensors = wants_tensors(job, options_.run.publishing.evidence),
        .repeats = std::max<int64_t>(options_.repeats - 1, thorough ? 1 : 0),
        .batch_invariance = false};
    lock.unlock();
    Attempt done = executor.attempt(job, options);
    lock.lock();
    const Verdict verdict = done.verdict();
    if (verdict == Verdict::skip) cell.skipped = done.findings;
    // More of an expected failure, or of a hang, would only cost time.
    const bool enough = verdict == Verdict::skip || verdict == Verdict::timeout ||
                        job.target->open_error ||
                        done.findings.verdict(job.instance.settings->expect) == Verdict::xfail;
    if (enough && !std::exchange(cell.finished, true) && --open_cells_ == 0) countdown_.stop();
    cell.rate.trials += verdict == Verdict::skip ? 0 : 1;
    // An op with no reference has a golden output only at the seeds that were recorded.
    const Case& source = *job.instance.source;
    const bool unjudged = verdict == Verdict::pass && !source.graph && op_of(source) == nullptr;
    cell.inconclusive += verdict == Verdict::inconclusive || unjudged ? 1 : 0;
    if (!is_wrong(verdict)) return;
    ++cell.rate.failures;
    // One fault's errors may be small beside the values on one seed, and not on another.
    Symptom symptom = symptom_of(done.findings);
    if (symptom == Symptom::precision) symptom = Symptom::values;
    if (cell.sightings.contains(symptom)) return;
    keep_sighting(job, done, options_.run.publishing);
    cell.sightings.emplace(symptom, Sighting{job, std::move(done), executor.history()});
  }

  void add_finding(Executor& executor, const Cell& cell, Sighting sighting) {
    Suspect suspect = {sighting.job, sighting.history, {}, {}};
    Rate total;
    for (const Cell& other : cells_) {
      if (other.differs_only_in_sweep(cell))
        suspect.swept_rates[other.job.instance.source->sweep] = other.rate;
      if (!other.is_like(cell)) continue;
      suspect.rates[other.job.instance.batch] = other.rate;
      total += other.rate;
    }
    for (const Target& target : plan_.targets().usable) {
      if (&target != cell.job.target &&
          target.platform.backend == cell.job.target->platform.backend)
        suspect.siblings.push_back(&target);
    }
    const Job& job = sighting.job;
    Findings& findings = sighting.attempt.findings;
    const Verdict verdict = findings.verdict(job.instance.settings->expect);
    std::optional<RootCause> found;
    if (verdict != Verdict::xfail && verdict != Verdict::timeout && !job.target->open_error) {
      if (interrupt_signal() == 0) options_.on_explaining(job);
      const TimeLimit limit(countdown_.explaining_deadline());
      found = find_root_cause(executor, suspect);
    }
    Words depends_on;
    for (const Cause& cause : found ? found->causes : std::vector<Cause>()) {
      depends_on.push_back(name_of(cause));
      if (cause.kind == Cause::Kind::call || cause.kind == Cause::Kind::earlier_cases)
        findings.add({Check::confirmation, Verdict::flaky});
    }
    Result result = conclude(job, sighting.attempt);
    result.rate = total;
    result.depends_on = std::move(depends_on);
    if (found) {
      result.ran_before = found->ran_before;
      result.effort = found->effort;
    }
    result.root_cause = std::move(found);
    hunted_.results.results.push_back(
        publish_finding(std::move(result), job, sighting.attempt, options_.run.publishing));
  }

  // At each batch size of the cells like this one, up to the first whose rows differ.
  std::optional<Findings> check_invariance(Executor& executor, const Cell& like) {
    std::optional<Findings> answer;
    const Case& source = *like.job.instance.source;
    for (const Cell& cell : cells_) {
      const Job& job = cell.job;
      if (!cell.is_like(like) || !(job.instance.batch > 0) || cell.rate.trials == 0 ||
          (source.graph && !source.batch_invariant))
        continue;
      const Attempt done = executor.attempt(
          job, {.keep_tensors = wants_tensors(job, options_.run.publishing.evidence),
                .repeats = 0,
                .other_data = false,
                .judge = false,
                .batch_invariance = true});
      const Finding* wrong = done.findings.first_wrong();
      if (wrong != nullptr && wrong->check != Check::batch_invariance) continue;
      answer = done.findings;
      if (wrong == nullptr) continue;
      if (!source.batch_invariant) break;
      Result result = conclude(job, done);
      result.depends_on = {name_of(Cause::Kind::batch_size)};
      result.rate = {1, 1};
      hunted_.results.results.push_back(
          publish(std::move(result), job, done, options_.run.publishing));
      break;
    }
    return answer;
  }

  // A case that asks for it gets the check whatever the time, as it gets its first trial.
  std::optional<Findings> check_invariance_in_time(Executor& executor, const Cell& like) {
    try {
      std::optional<TimeLimit> limit;
      if (!like.job.instance.source->batch_invariant)
        limit.emplace(countdown_.explaining_deadline());
      return check_invariance(executor, like);
    } catch (const Interrupted&) {
      return Findings();
    }
  }

  // Every finding is reported, even after an interrupt.
  void report(Executor& executor) {
    std::set<std::tuple<std::string, std::string, Symptom>> reported;
    for (const Cell& cell : cells_) {
      const Instance& instance = cell.job.instance;
      *hunted_.results.trials += cell.rate;
      hunted_.rows.push_back({.name = instance.id().substr(0, instance.id().rfind(":seed=")),
                              .platform = cell.job.target->key,
                              .rate = cell.rate,
                              .skipped = cell.rate.trials == 0 ? cell.skipped : std::nullopt,
                              .inconclusive = cell.inconclusive});
      for (const auto& [symptom, sighting] : cell.sightings) {
        if (reported.emplace(instance.source->name, cell.job.target->argument, symptom).second)
          add_finding(executor, cell, sighting);
      }
    }
    for (size_t i = 0; i < cells_.size(); ++i) {
      if (i + 1 == cells_.size() || !cells_[i].is_like(cells_[i + 1]))
        hunted_.rows[i].batch_invariance = check_invariance_in_time(executor, cells_[i]);
    }
  }

  const Plan& plan_;
  const HuntOptions& options_;
  std::vector<Cell> cells_;
  size_t open_cells_;
  Countdown countdown_;
  std::mutex mutex_;
  Hunted hunted_;
};

}  // namespace

Hunted hunt_cases(const Plan& plan, const HuntOptions& options) {
  return CaseHunt(plan, options).run();
}

}  // namespace ulpgate
