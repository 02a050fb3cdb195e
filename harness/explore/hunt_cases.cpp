#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "conclude/conclude.h"
#include "explore/hunt.h"
#include "explore/root_cause.h"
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
  bool finished = false;
  std::string skip_reason = {};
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
      Job job = {listed.target, listed.instance, nullptr};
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
    hunted_.results.compared = false;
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
    // The probe hardly depends on the seed, and a diagnosis is wanted only for the first failures.
    const bool thorough = round == 0 || job.instance.source->deterministic;
    const AttemptOptions options = {
        .explain = cell.rate.failures < 2 ? Explain::yes : Explain::no,
        .keep_tensors = wants_tensors(job, options_.run.evidence),
        .repeats = std::max<int64_t>(options_.repeats - 1, thorough ? 1 : 0),
        .probe = round == 0};
    lock.unlock();
    Attempt done = executor.attempt(job, options);
    lock.lock();
    const Verdict verdict = done.record.verdict;
    if (verdict == Verdict::skip) cell.skip_reason = join(done.message, "; ");
    // More of an expected failure, or of a hang, would only cost time.
    const bool enough = verdict == Verdict::skip || verdict == Verdict::timeout ||
                        std::ranges::count(job.instance.settings->expect, verdict) > 0;
    if (enough && !std::exchange(cell.finished, true) && --open_cells_ == 0) countdown_.stop();
    cell.rate.trials += verdict == Verdict::skip ? 0 : 1;
    if (!is_wrong(verdict)) return;
    ++cell.rate.failures;
    // One fault's errors may be small beside the values on one seed, and not on another.
    const Symptom symptom = done.symptom == Symptom::precision ? Symptom::values : done.symptom;
    cell.sightings.try_emplace(symptom, Sighting{job, std::move(done), executor.history()});
  }

  void add_finding(Executor& executor, const Cell& cell, const Sighting& sighting) {
    Suspect suspect = {sighting.job, sighting.history, {}, {}};
    Rate total;
    for (const Cell& other : cells_) {
      if (!other.is_like(cell)) continue;
      suspect.rates[other.job.instance.batch] = other.rate;
      total = {total.failures + other.rate.failures, total.trials + other.rate.trials};
    }
    for (const Target& target : plan_.targets().usable) {
      if (&target != cell.job.target &&
          target.platform.backend == cell.job.target->platform.backend)
        suspect.siblings.push_back(&target);
    }
    Result result = conclude(sighting.job, sighting.attempt);
    result.rate = total;
    if (result.verdict != Verdict::xfail && result.verdict != Verdict::timeout &&
        interrupt_signal() == 0) {
      RootCause found = find_root_cause(executor, suspect);
      if (contains(found.causes, "call") || contains(found.causes, "earlier cases"))
        result.verdict = result.record.verdict = Verdict::flaky;
      if (found.evidence.empty()) found.evidence = {"nothing that was varied: it always fails"};
      for (const std::string& line : found.evidence) result.message.push_back("depends on " + line);
      result.depends_on = std::move(found.causes);
      result.ran_before = std::move(found.ran_before);
    }
    add_evidence(result, sighting.job, sighting.attempt, options_.run.evidence);
    hunted_.results.results.push_back(std::move(result));
  }

  // Each batch size of the cells like this one, against the smallest.
  std::string invariance(Executor& executor, const Cell& like) {
    std::set<int64_t> sizes;
    for (const Cell& cell : cells_) {
      if (cell.is_like(like) && cell.job.instance.batch > 0) sizes.insert(*cell.job.instance.batch);
    }
    if (sizes.size() == 1) sizes.insert(sizes.contains(1) ? 2 : 1);
    std::string answer = "does not apply";
    Job job = like.job;
    for (auto size = sizes.begin(); size != sizes.end() && !job.instance.source->graph; ++size) {
      job.instance.batch = *size;
      const auto difference =
          size == sizes.begin() ? std::nullopt : executor.batch_difference(job, *sizes.begin());
      if (difference) answer = "yes, a row has the same bits at every batch size";
      if (!difference || difference->empty()) continue;
      if (job.instance.source->batch_invariant) add_variance(executor, job);
      return "no, " + *difference;
    }
    return answer;
  }

  void add_variance(Executor& executor, const Job& job) {
    const Attempt done = executor.attempt_afresh(job, {});
    if (done.symptom != Symptom::varying_bits) return;
    Result result = conclude(job, done);
    result.depends_on = {"batch size"};
    result.rate = {1, 1};
    add_evidence(result, job, done, options_.run.evidence);
    hunted_.results.results.push_back(std::move(result));
  }

  void report(Executor& executor) {
    std::set<std::tuple<const Case*, std::string, Symptom>> reported;
    for (const Cell& cell : cells_) {
      const Instance& instance = cell.job.instance;
      const std::string id = instance.id().substr(0, instance.id().rfind(":seed="));
      hunted_.trials += cell.rate.trials;
      hunted_.summary.push_back(fmt::format("{}  {}  {}", id, cell.job.target->key,
                                            cell.rate.trials == 0 && cell.finished
                                                ? "skipped: " + cell.skip_reason
                                                : describe(cell.rate)));
      const bool last_of_its_like = &cell == &cells_.back() || !cell.is_like(*(&cell + 1));
      if (instance.batch && last_of_its_like && cell.rate.trials > 0 && interrupt_signal() == 0)
        hunted_.summary.push_back("  batch invariant: " + invariance(executor, cell));
      for (const auto& [symptom, sighting] : cell.sightings) {
        if (reported.emplace(instance.source, cell.job.target->argument, symptom).second)
          add_finding(executor, cell, sighting);
      }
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
