#include "baseline/update.h"

#include <algorithm>

#include "baseline/leftovers.h"

namespace ulpgate {
namespace {

using Kind = LineChange::Kind;
using Refusal = LineChange::Refusal;

// One platform's files, within an edit.
class PlatformEdit {
 public:
  PlatformEdit(BaselineEdit& edit, std::string platform, const Suite& suite,
               const UpdateOptions& options)
      : edit_(edit),
        platform_(std::move(platform)),
        leftovers_(
            find_leftovers(suite, options.project, options.folder / platform_,
                           [&](const std::string& file) -> Baseline& { return open(file); })) {}

  const Leftovers& leftovers() const { return leftovers_; }
  Baseline& open(const std::string& file) const { return edit_.open(platform_, file); }

  // Any change brings a file to the newest format.
  Baseline& change(const std::string& file) {
    changed_.insert(file);
    open(file).format = baseline_format;
    return open(file);
  }

  std::vector<BaselineLine> history_of(const LinePlace& place, const Fingerprint& machine) const {
    const LinePlace& stored =
        leftovers_.renamed.contains(place) ? leftovers_.renamed.at(place) : place;
    return open(stored.file).history_of(stored.id, machine);
  }

  // Returns its old name, or "" if it was not renamed.
  std::string follow_rename(const LinePlace& place) {
    if (!leftovers_.renamed.contains(place) || open(place.file).lines.contains(place.id)) return "";
    const LinePlace& old = leftovers_.renamed.at(place);
    change(place.file).adopt(place.id, open(old.file), old.id);
    moved_.push_back(old);
    return old.id == place.id ? old.file : old.id;
  }

  void note_case_files(const Suite& suite, const UpdateOptions& options) const {
    const auto note = [&](const std::string& baseline_file, const Path& source) {
      if (!changed_.contains(baseline_file)) return;
      std::string& noted = open(baseline_file).case_file;
      if (noted.empty() || !exists(options.folder / noted))
        noted = std::filesystem::proximate(absolute(source), absolute(options.folder));
    };
    std::set<Path> seen;
    for (const Case& source : suite.cases) {
      if (seen.insert(source.file).second && !enclosing_cases_folder(source.file))
        note(source.baseline_file, source.file);
    }
    for (const auto& [baseline_file, tests] : options.test_files) note(baseline_file, tests);
  }

  // Last, since two instances may follow one line.
  void remove_moved_lines() {
    for (const LinePlace& old : moved_) change(old.file).lines.erase(old.id);
  }

 private:
  BaselineEdit& edit_;
  std::string platform_;
  Leftovers leftovers_;
  std::vector<LinePlace> moved_;
  std::set<std::string> changed_;
};

// A result beside what was stored before this update began.
struct Candidate {
  const Result& result;
  const Platform& platform;
  BaselineLine now;
  std::vector<BaselineLine> history;
};

// An output that differs from the golden one may be an intended change.
bool differs_from_golden(const Result& result) {
  return !result.record.golden.empty() && result.verdict == Verdict::fail &&
         !is_wrong(result.judged);
}

Refusal refusal_of(const Candidate& it, Change change, bool accept_regressions) {
  const bool only_differs = differs_from_golden(it.result);
  if (only_differs && !accept_regressions) return Refusal::other_golden;
  if (!only_differs && (is_wrong(it.result.judged) || is_wrong(it.result.verdict)))
    return Refusal::wrong;
  const auto from_a_gpu = [](const BaselineLine& line) {
    return !line.fingerprint->get("gpu").empty();
  };
  if (!it.now.fingerprint->get("emulated").empty() &&
      (names_a_gpu(it.platform.name) || std::ranges::any_of(it.history, from_a_gpu)))
    return Refusal::emulated;
  return change == Change::worse && !accept_regressions ? Refusal::worse : Refusal::none;
}

bool is_much_better(const BaselineLine& now, const BaselineLine& stored) {
  return compare({&now, 1}, stored).change == Change::worse;
}

// Other bits of a kernel whose bits vary are no news.
bool only_varies(const BaselineLine& stored, BaselineLine now, bool refresh) {
  if (!stored.record.nondeterministic || (refresh && !now.record.nondeterministic) ||
      is_much_better(now, stored))
    return false;
  now.record.nondeterministic = true;
  now.record.output_digest = stored.record.output_digest;
  now.record.other_digest = stored.record.other_digest;
  return same_record(stored, now);
}

BaselineLine line_to_store(const Candidate& it, const Comparison& found, const Pools& pools,
                           const UpdateOptions& options) {
  BaselineLine line = it.now;
  // A failing kernel's output may be other garbage each time, which would only clutter diffs.
  if (line.verdict == Verdict::xfail || line.verdict == Verdict::skip)
    line.record = {.implementation = line.record.implementation,
                   .problem_digest = line.record.problem_digest};
  if (found.change == Change::worse || differs_from_golden(it.result)) {
    line.accepted = options.reason;
    // A kernel that comes back is held to what it had.
    if (found.line != nullptr && !line.record.error) line.best = best_errors(*found.line);
    return line;
  }
  if (found.line == nullptr || found.change == Change::stale) return line;
  const BaselineLine& stored = *found.line;
  if (found.change == Change::same && only_varies(stored, line, options.refresh))
    line.record = stored.record;
  if (!stored.is_own) return line;
  if (!is_much_better(line, stored)) line.accepted = stored.accepted;
  if (stored.record.output_digest == line.record.output_digest) {
    if (stored.record.judge == line.record.judge) line.best = stored.best;
    return line;
  }
  for (const AccuracyChange& change : accuracy_changes(stored, line.record)) {
    if (change.best != change.now && !pools.is_gain(it.result.id, change))
      line.best[change.output] = change.best;
  }
  return line;
}

// Gives nothing for a skip that needs no line.
std::optional<LineChange> record(const Candidate& it, const Pools& pools, PlatformEdit& edit,
                                 const UpdateOptions& options) {
  const LinePlace place = {it.result.baseline_file, it.result.id};
  Comparison found =
      compare(it.history, it.now, pools.losses(place.id, changes_to_pool(it.history, it.now)));
  // The run may have followed a rename that this checkout cannot see.
  std::optional<BaselineLine> seen_by_the_run = it.result.stored;
  if (found.line == nullptr && it.result.change == Change::worse && seen_by_the_run) {
    seen_by_the_run->fingerprint = it.now.fingerprint;
    found = {&*seen_by_the_run, Change::worse};
  }
  LineChange change = {Kind::refused, it.platform.name, place.id,
                       refusal_of(it, found.change, options.accept_regressions)};
  if (change.refusal == Refusal::none) {
    change.old_name = edit.follow_rename(place);
    Baseline& baseline = edit.change(place.file);
    const auto is_plain_skip = [](const BaselineLine& line) {
      return line.verdict == Verdict::skip && !line.accepted;
    };
    if (found.change != Change::worse && is_plain_skip(it.now) &&
        std::ranges::all_of(it.history, is_plain_skip))
      return std::nullopt;
    const BaselineLine line = line_to_store(it, found, pools, options);
    baseline.set(place.id, line);
    const bool gains_digest = found.line != nullptr && found.line->record.other_digest.empty() &&
                              !line.record.other_digest.empty();
    change.kind = std::ranges::none_of(it.history, &BaselineLine::is_own) ? Kind::added
                  : !found.line->is_own || !same_record(*found.line, line) || gains_digest
                      ? Kind::changed
                  : change.old_name.empty() ? Kind::unchanged
                                            : Kind::renamed;
    if (change.kind == Kind::changed && found.change != Change::stale &&
        found.change != Change::same)
      baseline.keep_only_versions_of(*line.fingerprint);
  }
  if (change.kind == Kind::refused || found.change != Change::same) {
    if (found.line != nullptr) change.before = *found.line;
    change.now = it.now;
    change.change = found.change;
    change.losses = found.losses;
  }
  return change;
}

}  // namespace

std::vector<LineChange> record_results(const Results& results, const Suite& suite,
                                       const UpdateOptions& options) {
  BaselineEdit edit(options.folder, options.dry_run, options.on_wait);
  std::map<std::string, PlatformEdit> platforms;
  std::map<std::string, std::shared_ptr<const Fingerprint>> fingerprints;
  for (const auto& [key, platform] : results.platforms) {
    platforms.try_emplace(platform.name, edit, platform.name, suite, options);
    fingerprints[key] = std::make_shared<Fingerprint>(platform.fingerprint);
  }
  // The shards of one machine have a key each, and one pool.
  std::map<std::pair<std::string, std::map<std::string, std::string>>, Pools> pools;
  const auto pools_of = [&](const Candidate& it) -> Pools& {
    return pools[{it.platform.name, it.platform.fingerprint.hardware}];
  };
  const auto candidate = [&](const Result& result, std::vector<BaselineLine> history) {
    return Candidate{result,
                     results.platforms.at(result.platform),
                     {result.judged, result.record, fingerprints.at(result.platform)},
                     std::move(history)};
  };
  std::deque<std::vector<BaselineLine>> histories;
  for (const Result& result : results.results) {
    const Platform& platform = results.platforms.at(result.platform);
    Candidate it =
        candidate(result, platforms.at(platform.name)
                              .history_of({result.baseline_file, result.id}, platform.fingerprint));
    pools_of(it).add(result.id, changes_to_pool(it.history, it.now));
    histories.push_back(std::move(it.history));
  }
  std::vector<LineChange> changes;
  for (const Result& result : results.results) {
    const Candidate it = candidate(result, std::move(histories.front()));
    histories.pop_front();
    if (auto change = record(it, pools_of(it), platforms.at(it.platform.name), options))
      changes.push_back(*std::move(change));
  }
  for (auto& [name, platform] : platforms) {
    platform.remove_moved_lines();
    platform.note_case_files(suite, options);
  }
  edit.commit();
  return changes;
}

std::vector<LineChange> prune(const Suite& suite, const Words& platforms,
                              const UpdateOptions& options) {
  BaselineEdit edit(options.folder, options.dry_run || platforms.empty(), options.on_wait);
  std::vector<LineChange> changes;
  for (const std::string& name : platforms) {
    PlatformEdit platform(edit, name, suite, options);
    const Leftovers& leftovers = platform.leftovers();
    changes.insert(changes.end(), leftovers.kept, {Kind::unchanged, name, ""});
    for (const auto& [place, old] : leftovers.renamed)
      changes.push_back(
          {Kind::renamed, name, place.id, Refusal::none, platform.follow_rename(place)});
    platform.remove_moved_lines();
    for (const LinePlace& place : leftovers.missing) {
      platform.change(place.file).lines.erase(place.id);
      changes.push_back({Kind::removed, name, place.id});
    }
  }
  edit.commit();
  return changes;
}

}  // namespace ulpgate
