#include "report/variants.h"

#include <fmt/format.h>

#include <algorithm>

namespace ulpgate {
namespace {

using Outputs = std::map<std::string, const Record*>;  // by instance

struct Group {
  Words platforms;
  Outputs outputs;
};

struct Differences {
  int64_t shared = 0;
  int64_t different = 0;
  int64_t worse = 0;
  int64_t better = 0;
};

bool is_broken(const Record& record) {
  return record.verdict == Verdict::xfail ||
         (is_wrong(record.verdict) && record.verdict != Verdict::unstable);
}

bool is_worse(const Record& first, const Record& other) {
  return !is_broken(first) && (is_broken(other) || less_accurate(first, other));
}

Differences differences(const Outputs& first, const Outputs& other) {
  Differences found;
  for (const auto& [id, record] : other) {
    if (!first.contains(id)) continue;
    const Record& before = *first.at(id);
    ++found.shared;
    found.different +=
        before.output_digest != record->output_digest || is_broken(before) != is_broken(*record)
            ? 1
            : 0;
    found.worse += is_worse(before, *record) ? 1 : 0;
    found.better += is_worse(*record, before) ? 1 : 0;
  }
  return found;
}

std::string describe(const Differences& found) {
  if (found.shared == 0) return "other instances";
  Words accuracy;
  if (found.worse > 0) accuracy.push_back("worse on " + with_commas(found.worse));
  if (found.better > 0) accuracy.push_back("better on " + with_commas(found.better));
  return fmt::format("different, {} ({} of {} with other bits)",
                     accuracy.empty() ? "as accurate" : join(accuracy, " and "),
                     with_commas(found.different), counted(found.shared, "instance"));
}

}  // namespace

Words compare_platforms(const Results& results) {
  std::vector<Group> platforms;
  for (const Result& result : results.results) {
    if (result.record.verdict == Verdict::skip) continue;
    if (platforms.empty() || platforms.back().platforms.front() != result.platform)
      platforms.push_back({{result.platform}, {}});
    platforms.back().outputs[result.id] = &result.record;
  }
  std::vector<Group> groups;
  for (Group& platform : platforms) {
    const auto twin = std::ranges::find_if(groups, [&](const Group& group) {
      const Differences found = differences(group.outputs, platform.outputs);
      return found.shared > 0 && found.different == 0;
    });
    if (twin == groups.end()) {
      groups.push_back(std::move(platform));
    } else {
      twin->platforms.push_back(platform.platforms.front());
    }
  }
  Words lines;
  for (size_t i = 0; i < groups.size() && platforms.size() > 1; ++i) {
    const std::string bits = groups[i].platforms.size() > 1 ? " (identical bits)" : "";
    lines.push_back(
        join(groups[i].platforms, ", ") + bits +
        (i == 0 ? "" : ": " + describe(differences(groups[0].outputs, groups[i].outputs))));
  }
  return lines;
}

}  // namespace ulpgate
