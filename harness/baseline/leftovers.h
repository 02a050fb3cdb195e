// The stored lines that no case produces under their names. Where a new instance has the same
// problem and seed, the case or its file was renamed, and the history follows. The rest are
// missing.
#pragma once

#include "baseline/baseline.h"
#include "cases/suite.h"

namespace ulpgate {

struct LinePlace {
  std::string file;  // below the platform's folder
  std::string id;

  auto operator<=>(const LinePlace&) const = default;
};

struct Leftovers {
  std::map<LinePlace, LinePlace> renamed;  // from the new place to the old one
  // Only of case files that the suite holds, or would hold if they were there.
  std::vector<LinePlace> missing;
  int64_t kept = 0;  // instances of those files that are no leftovers
};

using OpenBaseline = std::function<const Baseline&(const std::string& file)>;

// An instance that any rule of its case can produce, on any platform, is no leftover.
Leftovers find_leftovers(const Suite& suite, const Path& project, const Path& platform_folder,
                         const OpenBaseline& open);

}  // namespace ulpgate
