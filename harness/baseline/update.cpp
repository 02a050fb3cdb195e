#include "baseline/update.h"

#include <nlohmann/json.hpp>
#include <set>

#include "cases/instance.h"

namespace ulpgate {
namespace {

using Kind = LineChange::Kind;

// A failing kernel's output may be other garbage each time, which would only clutter diffs.
Record to_store(const Record& record) {
  if (record.verdict != Verdict::xfail) return record;
  return {.verdict = record.verdict,
          .implementation = record.implementation,
          .problem_digest = record.problem_digest};
}

LineChange record_result(Baseline& baseline, const Result& result, const Platform& platform,
                         const std::shared_ptr<const Fingerprint>& fingerprint,
                         bool accept_regressions) {
  const auto outcome = [&](Kind kind, std::string detail) {
    return LineChange{kind, platform.name, result.id, std::move(detail)};
  };
  // An output that differs from the golden one may be an intended change.
  const bool only_differs = !result.record.golden.empty() && result.verdict == Verdict::fail &&
                            !is_wrong(result.record.verdict);
  if (only_differs && !accept_regressions) {
    return outcome(Kind::refused,
                   "it differs from the golden output; --accept-regressions records it");
  }
  for (const Verdict verdict : {result.record.verdict, result.verdict}) {
    if (is_wrong(verdict) && !only_differs)
      return outcome(Kind::refused, "its verdict is " + name_of(verdict));
  }
  const Entry* stored = baseline.contains(result.id) ? &baseline.at(result.id) : nullptr;
  if (!fingerprint->get("emulated").empty() &&
      (names_a_gpu(platform.name) ||
       (stored != nullptr && !stored->fingerprint->get("gpu").empty()))) {
    return outcome(Kind::refused, "it was emulated, and this platform is a GPU's");
  }
  const Comparison comparison = compare(stored, result.record, *fingerprint);
  if (!comparison.regression.empty() && !accept_regressions) {
    return outcome(Kind::refused, comparison.regression + "; --accept-regressions records it");
  }
  Entry entry = {to_store(result.record), fingerprint};
  LineChange change = outcome(Kind::added, "");
  if (stored != nullptr) {
    const bool equal =
        *stored->fingerprint == *fingerprint && to_json(stored->record) == to_json(entry.record);
    change = outcome(equal ? Kind::unchanged : Kind::changed,
                     comparison.change == Change::same
                         ? ""
                         : name_of(comparison.change) + ": " + comparison.explanation);
  }
  baseline[result.id] = std::move(entry);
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
