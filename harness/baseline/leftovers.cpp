#include "baseline/leftovers.h"

#include <algorithm>

#include "baseline/store.h"
#include "cases/instance.h"

namespace ulpgate {
namespace {

namespace fs = std::filesystem;

// Whether a case file with this baseline would have been found in the folder.
bool folder_covers(const Path& folder, const std::string& file, const Path& project) {
  if (!fs::is_directory(folder)) return false;
  if (!enclosing_cases_folder(folder))
    return file.find('/') == std::string::npos && !fs::exists(project / "cases" / file);
  const std::string prefix = baseline_file_of(folder);
  return prefix == "." || file.starts_with(prefix + "/");
}

bool covers(const Suite& suite, const std::string& file, const Path& project) {
  return contains(suite.baseline_files, file) || std::ranges::any_of(suite.paths, [&](auto& path) {
           return folder_covers(path, file, project);
         });
}

// So a run of one file finds the history that it had under another name.
bool case_file_is_gone(const Suite& suite, const std::string& file, const Path& project) {
  return !fs::exists(project / "cases" / file) &&
         std::ranges::none_of(suite.paths, [&](const Path& path) {
           return fs::exists(enclosing_cases_folder(path).value_or(path.parent_path()) / file);
         });
}

// A platform's name need not tell its back end, whose options are part of the digest.
Words keys_of(const Instance& instance) {
  const Problem problem = problem_of(instance);
  Words keys = {instance.id(), problem_digest(instance, problem, {}) + seed_in(instance.id())};
  for (const auto& [backend, options] : instance.source->options)
    keys.insert(keys.begin() + 1,
                problem_digest(instance, problem, options) + seed_in(instance.id()));
  return keys;
}

class Orphans {
 public:
  void add(const LinePlace& place, const std::vector<Baseline::SharedLine>& lines) {
    records_[place] = &lines.front().line.record;
    by_key_[place.id].insert(place);
    for (const Baseline::SharedLine& shared : lines)
      by_key_[shared.line.record.problem_digest + seed_in(place.id)].insert(place);
  }

  bool empty() const { return by_key_.empty(); }
  bool is_claimed(const LinePlace& place) const { return claimed_.contains(place); }

  // Cases with equal problems take one each, while there are enough: the likeliest of the next few.
  std::optional<LinePlace> claim(const Instance& instance) {
    for (const std::string& key : keys_of(instance)) {
      if (!by_key_.contains(key)) continue;
      std::set<LinePlace>& places = by_key_.at(key);
      const auto end =
          std::next(places.begin(), std::min<int64_t>(std::ssize(places), most_compared));
      const auto likeliest = std::ranges::max_element(
          places.begin(), end, {},
          [&](const LinePlace& place) { return likeness(instance, place); });
      LinePlace place = *claimed_.insert(*likeliest).first;
      if (places.size() > 1) places.erase(likeliest);
      return place;
    }
    return std::nullopt;
  }

 private:
  static constexpr int64_t most_compared = 64;

  std::array<bool, 4> likeness(const Instance& instance, const LinePlace& place) const {
    const Case& source = *instance.source;
    const Record& record = *records_.at(place);
    return {!is_claimed(place),
            record.tolerance == describe(source.settings.tolerance.value_or(Tolerance())),
            record.arithmetic == source.settings.arithmetic.value_or(Arithmetic()),
            source.name.find(case_name_in(place.id)) != std::string::npos};
  }

  std::map<LinePlace, const Record*> records_;
  std::map<std::string, std::set<LinePlace>> by_key_;  // by id, and by problem and seed
  std::set<LinePlace> claimed_;
};

}  // namespace

Leftovers find_leftovers(const Suite& suite, const Path& project, const Path& platform_folder,
                         const OpenBaseline& open) {
  const Words files = stored_files(platform_folder);
  if (files.empty()) return {};
  std::map<std::string, std::set<std::string>> alive;
  std::vector<Instance> unrecorded;
  for (const Case& source : suite.cases) {
    const Baseline& baseline = open(source.baseline_file);
    for (const Instance& instance : possible_instances(source)) {
      const std::string& id = *alive[source.baseline_file].insert(instance.id()).first;
      if (!baseline.lines.contains(id)) unrecorded.push_back(instance);
    }
  }
  Leftovers found;
  Orphans orphans;
  for (const std::string& file : files) {
    const bool covered = covers(suite, file, project);
    if (!covered && (unrecorded.empty() || !case_file_is_gone(suite, file, project))) continue;
    if (const std::string& elsewhere = open(file).case_file;
        !elsewhere.empty() && !contains(suite.baseline_files, file) &&
        fs::exists(platform_folder.parent_path() / elsewhere))
      continue;
    for (const auto& [id, lines] : open(file).lines) {
      if (alive[file].contains(id)) {
        ++found.kept;
        continue;
      }
      orphans.add({file, id}, lines);
      if (covered) found.missing.push_back({file, id});
    }
  }
  if (orphans.empty()) return found;
  for (const Instance& instance : unrecorded) {
    if (auto old = orphans.claim(instance))
      found.renamed[{instance.source->baseline_file, instance.id()}] = *std::move(old);
  }
  std::erase_if(found.missing, [&](const LinePlace& place) { return orphans.is_claimed(place); });
  return found;
}

}  // namespace ulpgate
