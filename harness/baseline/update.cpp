#include "baseline/update.h"

#include <nlohmann/json.hpp>
#include <set>

#include "cases/instance.h"

namespace ulpgate {
namespace {

using Kind = LineChange::Kind;

using Refusal = LineChange::Refusal;

// A failing kernel's output may be other garbage each time, which would only clutter diffs.
BaselineLine to_store(BaselineLine line) {
  if (line.verdict == Verdict::xfail)
    line.record = {.implementation = line.record.implementation,
                   .problem_digest = line.record.problem_digest};
  return line;
}

Refusal refusal_of(const Result& result, const std::string& platform, const BaselineLine* stored,
                   const BaselineLine& now, bool accept_regressions) {
  // An output that differs from the golden one may be an intended change.
  const bool only_differs =
      !result.record.golden.empty() && result.verdict == Verdict::fail && !is_wrong(result.judged);
  if (only_differs && !accept_regressions) return Refusal::other_golden;
  if (!only_differs && (is_wrong(result.judged) || is_wrong(result.verdict))) return Refusal::wrong;
  if (!now.fingerprint->get("emulated").empty() &&
      (names_a_gpu(platform) || (stored != nullptr && !stored->fingerprint->get("gpu").empty())))
    return Refusal::emulated;
  const bool regressed = stored != nullptr && !regressions(*stored, now).empty();
  return regressed && !accept_regressions ? Refusal::regressed : Refusal::none;
}

LineChange record_result(Baseline& baseline, const Result& result, const Platform& platform,
                         const std::shared_ptr<const Fingerprint>& fingerprint,
                         bool accept_regressions) {
  const BaselineLine now = {result.judged, result.record, fingerprint};
  const BaselineLine* stored = baseline.contains(result.id) ? &baseline.at(result.id) : nullptr;
  const Refusal refusal = refusal_of(result, platform.name, stored, now, accept_regressions);
  BaselineLine line = to_store(now);
  const bool equal = stored != nullptr && *stored->fingerprint == *fingerprint &&
                     to_json(stored->verdict, stored->record) == to_json(line.verdict, line.record);
  const Kind kind = refusal != Refusal::none ? Kind::refused
                    : stored == nullptr      ? Kind::added
                    : equal                  ? Kind::unchanged
                                             : Kind::changed;
  LineChange change = {kind, platform.name, result.id, refusal};
  if (kind == Kind::refused || kind == Kind::changed) {
    if (stored != nullptr) change.before = *stored;
    change.now = now;
  }
  if (kind != Kind::refused) baseline[result.id] = std::move(line);
  return change;
}

}  // namespace

std::vector<LineChange> record_results(const Results& results, const UpdateOptions& options) {
  BaselineEdit edit(options.folder, options.dry_run, options.on_wait);
  std::map<std::string, std::shared_ptr<const Fingerprint>> fingerprints;
  for (const auto& [key, platform] : results.platforms) {
    fingerprints[key] = std::make_shared<Fingerprint>(platform.fingerprint);
  }
  std::vector<LineChange> changes;
  for (const Result& result : results.results) {
    const Platform& platform = results.platforms.at(result.platform);
    changes.push_back(record_result(edit.open(platform.name, result.baseline_file), result,
                                    platform, fingerprints.at(result.platform),
                                    options.accept_regressions));
  }
  edit.commit();
  return changes;
}

std::vector<LineChange> prune(const Suite& suite, const Words& platforms,
                              const std::function<bool(const std::string& file)>& covers,
                              const UpdateOptions& options) {
  std::set<std::pair<std::string, std::string>> alive;
  for (const Case& source : suite.cases) {
    const std::vector<int64_t> seeds = possible_seeds(source);
    for (const std::optional<int64_t> batch : possible_batches(source)) {
      for (const DType dtype : source.dtypes) {
        for (const int64_t seed : seeds) {
          for (const std::string& file : {source.baseline_file, source.unlinked_baseline_file})
            alive.emplace(file, Instance{&source, dtype, batch, seed}.id());
        }
      }
    }
  }
  BaselineEdit edit(options.folder, options.dry_run || platforms.empty(), options.on_wait);
  std::vector<LineChange> changes;
  for (const std::string& platform : platforms) {
    for (const std::string& file : stored_files(options.folder / platform)) {
      if (!contains(suite.baseline_files, file) && !covers(file)) continue;
      std::erase_if(edit.open(platform, file), [&](const auto& line) {
        const bool orphan = !alive.contains({file, line.first});
        changes.push_back({orphan ? Kind::removed : Kind::unchanged, platform, line.first});
        return orphan;
      });
    }
  }
  edit.commit();
  return changes;
}

}  // namespace ulpgate
