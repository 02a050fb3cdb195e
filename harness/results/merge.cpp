#include "results/merge.h"

#include <algorithm>
#include <tuple>

namespace ulpgate {
namespace {

// The files that hold each shard of one platform.
class Shards {
 public:
  void add(const std::string& platform, const Shard& shard, const std::string& file) {
    if (!files_.empty() && shard.count != count_) {
      reject("{}: {} is one of {} and {} is one of {}", platform, files_.begin()->second,
             counted(count_, "shard"), file, shard.count);
    }
    count_ = shard.count;
    // Whole runs may share a platform, if their instances or fingerprints differ.
    if (const auto [other, is_new] = files_.emplace(shard.index, file); !is_new && count_ > 1) {
      reject("{}: shard {}/{} is in both {} and {}", platform, shard.index, count_, other->second,
             file);
    }
  }

  void require_all(const std::string& platform) const {
    int64_t first = 1;
    while (files_.contains(first)) ++first;
    if (first > count_) return;
    const int64_t others = count_ - std::ssize(files_) - 1;
    reject("{}: shard {}/{} is missing{}; it wrote no file, or ran on another platform", platform,
           first, count_, others > 0 ? ", as well as " + counted(others, "other") : "");
  }

 private:
  int64_t count_ = 0;
  std::map<int64_t, std::string> files_;
};

}  // namespace

std::string add_platform(Results& merged, const std::string& key, const Platform& platform) {
  for (int number = 1;; ++number) {
    std::string candidate = number == 1 ? key : fmt::format("{}#{}", key, number);
    const Platform& holder = merged.platforms.emplace(candidate, platform).first->second;
    if (holder.fingerprint == platform.fingerprint && holder.variant == platform.variant &&
        holder.commit == platform.commit)
      return candidate;
  }
}

void add_gates(Policy& merged, const Policy& part) {
  for (const std::string& gate : part.fail_on) {
    if (!contains(merged.fail_on, gate)) merged.fail_on.push_back(gate);
  }
}

ResultList sorted(std::vector<Result> results) {
  std::ranges::stable_sort(results, {}, [](const Result& result) {
    return std::tie(result.platform, result.file, result.line, result.id);
  });
  return results;
}

Results merge_results(const std::vector<Path>& files) {
  Results merged;
  std::vector<Result> results;
  std::map<std::string, Shards> shards;
  std::map<std::pair<std::string, std::string>, const Path*> sources;
  for (const Path& path : files) {
    const std::string file = printable(path.string());
    Results part = read_results(path);
    if (&path == files.data()) static_cast<Policy&>(merged) = part;
    if (part.strict != merged.strict || (part.strict && part.compared != merged.compared)) {
      reject(
          "{} and {} differ in what fails a run: --strict must be in both or neither, and then "
          "both must come from one command",
          printable(files.front().string()), file);
    }
    add_gates(merged, part);
    merged.compared = merged.compared && part.compared;
    merged.interrupted = merged.interrupted || part.interrupted;
    if (part.trials) merged.trials = merged.trials.value_or(Rate()) += *part.trials;

    std::map<std::string, std::string> keys;
    for (const auto& [key, platform] : part.platforms) {
      shards[key].add(printable(key), part.shard, file);
      keys[key] = add_platform(merged, key, platform);
    }
    for (MissingLine& line : part.missing) {
      line.platform = keys.at(line.platform);
      merged.missing.push_back(std::move(line));
    }
    for (Result result : part.results) {
      result.platform = keys.at(result.platform);
      // A hunt may report several findings under one id.
      const Path* first =
          sources.emplace(std::pair(result.platform, result.id), &path).first->second;
      if (first != &path) {
        reject("{}: {} is in both {} and {}", printable(result.platform), printable(result.id),
               printable(first->string()), file);
      }
      results.push_back(std::move(result));
    }
  }
  for (const auto& [key, found] : shards) found.require_all(printable(key));
  std::ranges::sort(merged.fail_on);
  std::ranges::sort(merged.missing);
  merged.missing.erase(std::unique(merged.missing.begin(), merged.missing.end()),
                       merged.missing.end());
  merged.results = sorted(std::move(results));
  return merged;
}

}  // namespace ulpgate
