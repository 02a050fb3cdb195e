#include "report/variants.h"

#include <fmt/format.h>

#include <algorithm>

#include "baseline/accuracy.h"

namespace ulpgate {
namespace {

using Outputs = std::map<std::string, size_t>;  // the place of each instance's result

struct PlatformGroup {
  Words platforms;
  Outputs outputs;
};

struct Differences {
  int64_t shared = 0;
  int64_t different = 0;
  int64_t worse = 0;
  int64_t better = 0;
  bool on_other_units = false;  // whose errors are not comparable
};

bool is_broken(const Result& result) {
  return result.judged == Verdict::xfail ||
         (is_wrong(result.judged) && result.judged != Verdict::unstable);
}

bool is_worse(const Result& first, const Result& other) {
  return !is_broken(first) &&
         (is_broken(other) ||
          !less_accurate_outputs({first.judged, first.record}, other.record).empty());
}

Differences differences(const ResultList& results, const Outputs& first, const Outputs& other) {
  Differences found;
  for (const auto& [id, place] : other) {
    if (!first.contains(id)) continue;
    const Result before = results.at(first.at(id));
    const Result result = results.at(place);
    ++found.shared;
    found.different += before.record.output_digest != result.record.output_digest ||
                               is_broken(before) != is_broken(result)
                           ? 1
                           : 0;
    found.on_other_units |=
        before.record.arithmetic.tensor_cores != result.record.arithmetic.tensor_cores;
    found.worse += is_worse(before, result) ? 1 : 0;
    found.better += is_worse(result, before) ? 1 : 0;
  }
  return found;
}

std::string describe(const Differences& found) {
  if (found.shared == 0) return "other instances";
  Words accuracy;
  if (found.worse > 0) accuracy.push_back("worse on " + with_commas(found.worse));
  if (found.better > 0) accuracy.push_back("better on " + with_commas(found.better));
  if (accuracy.empty()) accuracy = {found.on_other_units ? "on other tensor cores" : "as accurate"};
  return fmt::format("different, {} ({} of {} with other bits)", join(accuracy, " and "),
                     with_commas(found.different), counted(found.shared, "instance"));
}

}  // namespace

Words compare_platforms(const Results& results) {
  std::vector<PlatformGroup> platforms;
  for (size_t place = 0; place < results.results.size() && results.platforms.size() > 1; ++place) {
    const Result result = results.results.at(place);
    if (result.judged == Verdict::skip) continue;
    if (platforms.empty() || platforms.back().platforms.front() != result.platform)
      platforms.push_back({{result.platform}, {}});
    platforms.back().outputs[result.id] = place;
  }
  std::vector<PlatformGroup> groups;
  for (PlatformGroup& platform : platforms) {
    const auto twin = std::ranges::find_if(groups, [&](const PlatformGroup& group) {
      const Differences found = differences(results.results, group.outputs, platform.outputs);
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
    lines.push_back(join(groups[i].platforms, ", ") + bits +
                    (i == 0 ? ""
                            : ": " + describe(differences(results.results, groups[0].outputs,
                                                          groups[i].outputs))));
  }
  return lines;
}

}  // namespace ulpgate
